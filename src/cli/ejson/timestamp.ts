/** A cluster time as the driver gives it: seconds, and an increment within the second. */
export interface TimestampParts {
  readonly t: number;
  readonly i: number;
}

export interface TimestampJson {
  readonly $timestamp: TimestampParts;
}

export const timestampJson = ({ t, i }: TimestampParts): TimestampJson => ({ $timestamp: { t, i } });
