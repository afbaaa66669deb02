/** A reporter that ends the output by naming the tests that were skipped, so that a green run hides none. */
export class NotRunReporter {
  #vitest;

  onInit(vitest) {
    this.#vitest = vitest;
  }

  onTestRunEnd(modules, _errors, outcome) {
    // A filter on names skips tests too, and so does a hook that fails.
    if (outcome !== 'passed' || this.#vitest.config.testNamePattern) return;
    const names = modules.flatMap(({ children }) => [...children.allTests('skipped')].map(({ name }) => `"${name}"`));
    if (names.length > 0) this.#vitest.logger.log(`NOT RUN, for lack of what they need: ${names.join(', ')}.`);
  }
}
