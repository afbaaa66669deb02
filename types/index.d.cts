export interface StartOptions {
  /** Where the node keeps its data, which then outlasts it. The default is a scratch directory, removed at its end. */
  readonly dataDir?: string | undefined;
  /** The port on loopback. The default is a free one. */
  readonly port?: number | undefined;
  /** The least severe messages that the node writes to this process's stderr. The default is `error`. */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error' | 'silent' | undefined;
  /** Whether it accepts `configureFailPoint`, with which a test makes commands fail. */
  readonly testCommands?: boolean | undefined;
}

/** A node in a process of its own. It does not keep this process alive, and ends when this one does. */
export interface TeselaNode {
  /** For any MongoDB driver, such as `mongodb://127.0.0.1:41873`. */
  readonly uri: string;
  readonly port: number;
  readonly dataDir: string;
  readonly pid: number;
  /** Resolves when the process has ended and a scratch directory is gone. It may be called again. */
  stop(): Promise<void>;
}

/** Starts a single node, and resolves when it accepts clients. */
export function start(options?: StartOptions): Promise<TeselaNode>;
