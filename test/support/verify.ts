import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { withDeadline } from './deadline.js';
import { EXECUTABLE } from './node.js';

/** `tesela verify`, running in the background. */
export class VerifyRun {
  process;
  result;

  constructor(uri, flags) {
    const args = [EXECUTABLE, 'verify', '--uri', uri, ...flags];
    this.process = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'pipe'] });
    this.result = Promise.all([once(this.process, 'close'), text(this.process.stdout), text(this.process.stderr)]).then(
      ([[code, signal], stdout, stderr]) => ({ code: code ?? signal, stdout, stderr }),
    );
  }

  /** Resolves with the scratch database once a write of the load has gone through after this call. */
  async underLoad(client) {
    const stream = client.watch([{ $match: { 'ns.db': /^tesela_verify_/, 'ns.coll': 'counters' } }]);
    const writeOrEnd = Promise.race([stream.next(), this.result]);
    const first = await withDeadline(this.process, writeOrEnd).finally(() => stream.close());
    if (!first.ns) throw new Error(`verify ended with ${first.code} before a write:\n${first.stdout}${first.stderr}`);
    return client.db(first.ns.db);
  }

  /** Ends the load of a run under `--json`, expects it to pass with these nodes read to the end, and gives its report. */
  async finish(nodeIds) {
    this.process.kill('SIGINT');
    const { code, stdout, stderr } = await withDeadline(this.process, this.result);
    expect(code, `${stdout}${stderr}`).toBe(130);
    const report = JSON.parse(stdout);
    expect(report).toMatchObject({ passed: true, nodes: nodeIds.map((id) => ({ id, stream: 'complete' })) });
    return report;
  }
}
