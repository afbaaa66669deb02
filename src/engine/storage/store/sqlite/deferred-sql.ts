/** A statement, followed by its parameters. */
export type Sql = readonly [text: string, ...parameters: unknown[]];

/** Statements that wait for the next checkpoint. Until that has ended, whoever adds one answers reads from memory. */
export class DeferredSql {
  #statements: Sql[] = [];

  add(statement: Sql): void {
    this.#statements.push(statement);
  }

  take(): Sql[] {
    return this.#statements.splice(0);
  }
}
