type LogMethod = (facts: object, message: string) => void;

/** The part of a structured logger that the engine uses. */
export interface Log {
  readonly info: LogMethod;
  readonly warn: LogMethod;
}
