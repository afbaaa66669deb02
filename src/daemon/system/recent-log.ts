const LINES_MAX = 1024;
const LINE_LENGTH_MAX = 4096;

/** The end of the node's log, for `getLog`. */
export class RecentLog {
  readonly lines: string[] = [];
  /** The lines that were written before the node first accepted clients. */
  startupLines: readonly string[] = [];
  totalCount = 0;

  /** Returns the line, to be written. */
  add(line: string): string {
    this.totalCount++;
    if (line.length <= LINE_LENGTH_MAX && this.lines.push(line) > LINES_MAX) this.lines.shift();
    return line;
  }

  endStartup(): void {
    this.startupLines = [...this.lines];
  }
}
