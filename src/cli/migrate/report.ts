import type { MongoClient } from 'mongodb';
import { toJson } from '../ejson/write.js';
import { Failure } from '../failure.js';
import { describeScope, type Scope } from '../input/namespace.js';
import { ProgressLine } from '../output/progress.js';
import { formatResult, JsonText, tabbedLines } from '../output/result.js';
import { ignoreStdoutErrors, writeToStdout } from '../output/stdout.js';
import { formatCount } from '../units.js';
import { Comparison, type Difference } from './compare.js';

interface ReportSettings {
  readonly source: MongoClient;
  readonly target: MongoClient;
  readonly scope: Scope;
  readonly isJson: boolean;
  note(message: string): void;
}

const subjectOf = ({ subject = '' }: Difference): string => (typeof subject === 'string' ? subject : toJson(subject));

function toLine(difference: Difference): string {
  const { namespace, kind, detail } = difference;
  const cells = { namespace: () => namespace, kind: () => kind, subject: subjectOf, detail: () => detail };
  return `${tabbedLines([difference], cells)[0]}\n`;
}

function toJsonItem({ namespace, kind, subject, detail }: Difference): string {
  const named = typeof subject === 'object' ? { id: new JsonText(toJson(subject)) } : { name: subject };
  return formatResult({ namespace, kind, ...named, detail });
}

/** Prints each difference as it is found, under `--json` too, since there may be millions. Fails if there is any. */
export async function reportDifferences({ source, target, scope, isJson, note }: ReportSettings): Promise<void> {
  ignoreStdoutErrors();
  const progress = new ProgressLine();
  const comparison: Comparison = new Comparison(source, target, (namespace) =>
    progress.show(`Comparing: ${formatCount(comparison.documents, 'document')} so far, now in ${namespace}`),
  );
  let count = 0;
  try {
    if (isJson) await writeToStdout('{"differences":[');
    for await (const difference of comparison.differences(scope)) {
      progress.clear();
      const text = isJson ? `${count > 0 ? ',' : ''}${toJsonItem(difference)}` : toLine(difference);
      count++;
      if (!(await writeToStdout(text))) throw new Failure('failed', 'The source and the target differ.');
    }
  } finally {
    progress.clear();
  }
  const { collections, documents } = comparison;
  if (isJson) await writeToStdout(`],"collections":${collections},"documents":${documents}}\n`);
  const extent = `${formatCount(collections, 'collection')} and ${formatCount(documents, 'document')}`;
  if (count > 0) throw new Failure('failed', `Found ${formatCount(count, 'difference')} in ${extent}.`);
  // A mistyped name must not pass for a good copy.
  if (collections === 0 && scope.database) throw new Failure('failed', `Neither side has ${describeScope(scope)}.`);
  note(`The target equals the source, in ${extent}.`);
}
