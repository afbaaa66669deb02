import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { EXECUTABLE, scratchDirectory } from '../support/node.js';

/** One run of the built executable. */
export class Run {
  stdout = '';
  stderr = '';
  process;
  /** Resolves with `{code, stdout, stderr}`. */
  ended;

  constructor(program, args, options) {
    this.process = spawn(program, args, options);
    for (const name of ['stdout', 'stderr']) {
      this.process[name].setEncoding('utf8').on('data', (text) => {
        this[name] += text;
      });
    }
    this.ended = once(this.process, 'close').then(([code]) => ({ code, stdout: this.stdout, stderr: this.stderr }));
    onTestFinished(() => this.stop('SIGKILL'));
  }

  get events() {
    return eventsIn(this.stdout);
  }

  async says(text, stream = 'stderr') {
    await expect.poll(() => this[stream]).toMatch(text);
    return this;
  }

  async prints(count) {
    await expect.poll(() => this.events.length).toBeGreaterThanOrEqual(count);
    return this.events;
  }

  stop(signal = 'SIGINT') {
    this.process.kill(signal);
    return this.ended;
  }
}

/** The whole lines of a watch's output, parsed. */
export const eventsIn = (stdout) =>
  stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

export const keysOf = (events) => events.map((event) => event.documentKey._id);

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** Someone with a home of their own, which is also where their commands run. It lasts for one test. */
export class User {
  home = scratchDirectory();
  env;

  constructor(uri) {
    this.env = { PATH: process.env.PATH, HOME: this.home, TERM: 'xterm', TZ: 'UTC', TESELA_URI: uri };
    onTestFinished(() => rmSync(this.home, { recursive: true, force: true }));
  }

  start(...args) {
    return new Run(process.execPath, [EXECUTABLE, ...args], { cwd: this.home, env: this.env });
  }

  run(...args) {
    return this.start(...args).ended;
  }

  /** The result of a command that must succeed. */
  async json(...args) {
    const { code, stdout, stderr } = await this.run(...args, '--json');
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  }

  /** A watch whose stream is open. */
  watch(...args) {
    return this.start('watch', ...args).says('Watching');
  }

  /** The events of a watch that must end by itself. */
  async events(...args) {
    const { code, stdout, stderr } = await this.run('watch', ...args);
    expect(code, stderr).toBe(0);
    return eventsIn(stdout);
  }

  /** Runs a line of shell in which `tesela` is the executable. */
  shell(line) {
    const script = `set -o pipefail; tesela() { ${quoted(process.execPath)} ${quoted(EXECUTABLE)} "$@"; }; ${line}`;
    return new Run('bash', ['-c', script], { cwd: this.home, env: this.env });
  }

  /** Runs on a pseudo-terminal, whose screen is the run's stdout. */
  inTerminal(...args) {
    return this.inTerminalBefore('', ...args);
  }

  /** @param rest What follows the command on its line, such as a pipe. */
  inTerminalBefore(rest, ...args) {
    return this.shellInTerminal(`exec ${[process.execPath, EXECUTABLE, ...args].map(quoted).join(' ')} ${rest}`);
  }

  shellInTerminal(lines) {
    const command = `stty rows 24 cols 100; ${lines}`;
    const script = process.platform === 'darwin' ? ['/dev/null', 'sh', '-c', command] : ['-ec', command, '/dev/null'];
    return new Run('script', ['-q', ...script], { cwd: this.home, env: this.env });
  }
}
