export type NodeId = string;

/** Answers a request from another node. A rejection reaches the caller as an `Error` with the same message. */
export type PeerHandler = (request: Buffer) => Promise<Buffer>;

/** Requests and replies between nodes. A request is delivered at most once, and may overtake another. */
export interface Peers {
  /**
   * Rejects at once when the address refuses a connection or the link breaks. A silent peer leaves the call
   * pending: the engine has its own deadlines, and calls `disconnect` when it gives a peer up.
   */
  call(peerAddress: string, request: Buffer): Promise<Buffer>;

  /** Drops the link, which rejects its pending calls. The next call dials again. */
  disconnect(peerAddress: string): void;

  /** Sets who answers other nodes. While nobody does, their calls are rejected. */
  serve(handler: PeerHandler | undefined): void;
}
