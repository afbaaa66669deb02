import { Type } from '../../../../engine/base/bson/value.js';
import { asDocument, fieldOf, fieldsOf, integerOf, type RawValue, stringOf } from '../../../ejson/raw.js';
import { toJson } from '../../../ejson/write.js';
import { scopeIn, tokenOf } from '../../../events/event.js';
import { secondsOf } from '../../../events/token.js';
import { namespaceOf } from '../../../input/namespace.js';
import { clip } from '../../../output/layout.js';
import { paint, printable } from '../../../output/terminal.js';
import { formatClock } from '../../../units.js';

/** An event takes at most this many lines of a terminal. `--json` has all of it. */
const DETAIL_LINES_MAX = 40;

type Style = Parameters<typeof paint>[1];

const OPERATION_STYLES = new Map<string, Style>([
  ['insert', 'green'],
  ['update', 'yellow'],
  ['replace', 'yellow'],
  ['delete', 'red'],
]);

const SIGN_STYLES = { '+': 'green', '-': 'red', ' ': 'reset' } as const;

/** Shown in the heading or the diff, or of no use to a person who is watching. */
const ACCOUNTED_FOR = new Set(
  '_id operationType clusterTime wallTime ns documentKey lsid txnNumber collectionUUID fullDocument fullDocumentBeforeChange updateDescription live origin'.split(
    ' ',
  ),
);

/** A field that came, went, or is only mentioned. */
interface Detail {
  readonly sign: keyof typeof SIGN_STYLES;
  readonly path: string;
  readonly value: RawValue | string;
}

const isDocument = (value: RawValue | undefined): value is RawValue => value?.type === Type.object;

/** Every field that differs, down through the documents that both sides have. A missing side has no fields. */
function* diff(before: RawValue | undefined, after: RawValue | undefined, prefix = ''): Generator<Detail> {
  const [olds, news] = [before, after].map((side) => new Map(fieldsOf(side).map((field) => [field.name, field])));
  for (const name of new Set([...(olds?.keys() ?? []), ...(news?.keys() ?? [])])) {
    if (prefix !== '' || name !== '_id') yield* change(`${prefix}${name}`, olds?.get(name), news?.get(name));
  }
}

function* change(path: string, old: RawValue | undefined, fresh: RawValue | undefined): Generator<Detail> {
  if (old && old.type === fresh?.type && old.bytes.equals(fresh.bytes)) return;
  const nested = isDocument(old) && isDocument(fresh) ? [...diff(old, fresh, `${path}.`)] : [];
  yield* nested;
  if (nested.length > 0) return;
  if (old) yield { sign: '-', path, value: old };
  if (fresh) yield { sign: '+', path, value: fresh };
}

/** Finds values by path, listing the fields of each level once however many paths pass through it. */
function pathFinder(root: RawValue | undefined): (steps: string[]) => RawValue | undefined {
  const levels = new Map<RawValue | undefined, Map<string, RawValue>>();
  return (steps) =>
    steps.reduce((parent, step) => {
      if (!levels.has(parent)) levels.set(parent, new Map(fieldsOf(parent).map((field) => [field.name, field])));
      return levels.get(parent)?.get(step);
    }, root);
}

/** From the description, since a document that was looked up may hold later changes too. */
function* describeUpdate(description: RawValue, before: RawValue | undefined): Generator<Detail> {
  const find = pathFinder(before);
  const findDisambiguated = pathFinder(fieldOf(description, 'disambiguatedPaths'));
  const oldValue = (path: string): RawValue | undefined => {
    const steps = fieldsOf(findDisambiguated([path])).map((step) => stringOf(step) ?? String(integerOf(step)));
    return find(steps.length > 0 ? steps : path.split('.'));
  };
  for (const truncation of fieldsOf(fieldOf(description, 'truncatedArrays'))) {
    const path = stringOf(fieldOf(truncation, 'field')) ?? '';
    const size = integerOf(fieldOf(truncation, 'newSize'));
    const cut = fieldsOf(oldValue(path)).slice(size);
    if (cut.length === 0) yield { sign: '-', path, value: `(cut to a length of ${size})` };
    for (const element of cut) yield { sign: '-', path: `${path}.${element.name}`, value: element };
  }
  for (const field of fieldsOf(fieldOf(description, 'updatedFields'))) {
    yield* change(field.name, oldValue(field.name), field);
  }
  for (const path of fieldsOf(fieldOf(description, 'removedFields')).map((name) => stringOf(name) ?? '')) {
    yield { sign: '-', path, value: oldValue(path) ?? '(removed)' };
  }
}

function* detailsOf(event: RawValue): Generator<Detail> {
  const description = fieldOf(event, 'updateDescription');
  const before = fieldOf(event, 'fullDocumentBeforeChange');
  const after = fieldOf(event, 'fullDocument');
  yield* description ? describeUpdate(description, before) : diff(before, after);
  if (description && isDocument(after)) yield { sign: ' ', path: 'fullDocument', value: after };
  for (const field of fieldsOf(event)) {
    if (!ACCOUNTED_FOR.has(field.name)) yield { sign: ' ', path: field.name, value: field };
  }
}

function formatDetail({ sign, path, value }: Detail, stream: NodeJS.WriteStream): string {
  const line = `  ${sign} ${printable(path)}: ${typeof value === 'string' ? value : toJson(value)}`;
  return paint(stream, SIGN_STYLES[sign], clip(line, stream.columns || 80));
}

function formatHeading(event: RawValue, stream: NodeJS.WriteStream): string {
  const operation = stringOf(fieldOf(event, 'operationType')) ?? 'event';
  const key = fieldOf(fieldOf(event, 'documentKey'), '_id');
  const live = stringOf(fieldOf(event, 'live'));
  const transaction = integerOf(fieldOf(event, 'txnNumber'));
  return [
    paint(stream, 'dim', formatClock(secondsOf(tokenOf(event.bytes)) * 1000)),
    paint(stream, OPERATION_STYLES.get(operation) ?? 'magenta', printable(operation).padEnd(7)),
    printable(namespaceOf(scopeIn(fieldOf(event, 'ns')))),
    key && `_id: ${clip(toJson(key), 80)}`,
    live && paint(stream, 'cyan', printable(live)),
    transaction !== undefined && paint(stream, 'dim', `transaction ${transaction}`),
  ]
    .filter(Boolean)
    .join('  ');
}

function formatOrigin(origin: RawValue | undefined, stream: NodeJS.WriteStream): string[] {
  if (!origin) return [];
  const [operation, command, user, appName, comment] = ['operation', 'command', 'user', 'appName', 'comment'].map(
    (name) => {
      const value = fieldOf(origin, name);
      return value && (stringOf(value) ?? toJson(value));
    },
  );
  const words = [
    `${operation}:`,
    command,
    user && `by ${user}`,
    appName && `via ${appName}`,
    comment && `(${comment})`,
  ];
  return [paint(stream, 'dim', clip(printable(`    ${words.filter(Boolean).join(' ')}`), stream.columns || 80))];
}

/** The lines of a diff between two versions of a document. */
export const describeDifference = (
  before: RawValue | undefined,
  after: RawValue | undefined,
  stream: NodeJS.WriteStream,
): string[] => [...diff(before, after)].slice(0, DETAIL_LINES_MAX).map((detail) => formatDetail(detail, stream));

function formatEvent(event: RawValue, stream: NodeJS.WriteStream): string {
  const details = [...detailsOf(event)];
  const hidden = details.length - DETAIL_LINES_MAX;
  const lines = [
    formatHeading(event, stream),
    ...formatOrigin(fieldOf(event, 'origin'), stream),
    ...details.slice(0, DETAIL_LINES_MAX).map((detail) => formatDetail(detail, stream)),
    ...(hidden > 0 ? [paint(stream, 'dim', `    … and ${hidden} more; --json shows everything`)] : []),
  ];
  return `${lines.join('\n')}\n`;
}

/** Formats events for a person to read: a heading each, then what changed as the lines of a diff. */
export function createDescriber(stream: NodeJS.WriteStream): (events: readonly Buffer[]) => string {
  let hasExplainedImages = false;
  const describe = (event: RawValue): string => {
    const text = formatEvent(event, stream);
    if (hasExplainedImages || fieldOf(event, 'fullDocumentBeforeChange')?.type !== Type.null) return text;
    hasExplainedImages = true;
    return `${text}${paint(stream, 'dim', '    Old values show once the collection keeps pre- and post-images.')}\n`;
  };
  return (events) => events.map(asDocument).map(describe).join('');
}
