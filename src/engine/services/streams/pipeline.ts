import { identical } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import type { Key } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { Environment } from '../../query/environment.js';
import { hoistFilters, keptBy } from '../../query/pipeline/hoist.js';
import {
  compileDocumentStage,
  type DocumentStage,
  isKnownStage,
  parseStage,
  runTogether,
  type Stage,
  unknownStage,
} from '../../query/pipeline/stages.js';
import { flagOf, leavesOf } from '../../query/projection/tree.js';
import { namespaceDocument } from '../../storage/history/events/encoder.js';
import {
  OPERATION_BITS,
  type OperationName,
  type Operations,
  operationTypeOf,
} from '../../storage/history/events/event.js';
import { FEATURES_STAGE } from './features.js';
import { documentKeysOf } from './filters/document-keys.js';
import { LabelFilter } from './filters/label-filter.js';

const SPLIT_STAGE = '$changeStreamSplitLargeEvent';
const LINEAR_STAGE_BYTES_MAX = 512;
const LINEAR_STAGES_MAX = 8;

/** The stages that follow `$changeStream`. */
export class StreamPipeline {
  readonly splits: boolean = false;
  /** Every event that is delivered passes it. */
  readonly leadingFilter: Doc;
  /** Of the only documents whose changes can pass, if the leading filter names a few. */
  readonly documentKeys: readonly Key[] | undefined;
  /** Whether strings are equal only if their bytes are. */
  readonly comparesBytes: boolean;
  readonly #stages: DocumentStage[] = [];
  /** The stages that are still needed for an event whose namespace and operation have passed. */
  readonly #residual: readonly DocumentStage[];
  /** Whether those cost an event no more than a few passes over its bytes. */
  readonly isLinear: boolean;
  readonly #labels: LabelFilter;
  /** Whether no stage could change an event's token, which spares comparing it for each event. */
  readonly #keepsTokens: boolean;

  constructor(specs: readonly Value[], environment: Environment) {
    const stages = hoistFilters(specs.map(parseStage));
    for (const [at, { name, argument }] of stages.entries()) {
      if (name === SPLIT_STAGE) {
        checkSplitStage(argument, at === stages.length - 1);
        this.splits = true;
      } else this.#stages.push(compileDocumentStage(name, argument, environment) ?? refuseStage(name));
    }
    this.#keepsTokens = stages.every((stage) => stage.name === '$match' || keptBy(stage)?.('_id') === true);
    this.comparesBytes = !environment.collation;
    this.#labels = new LabelFilter(stages, environment);
    this.#residual = this.#stages.filter((_, at) => !this.#labels.settled.has(at));
    this.isLinear =
      this.#residual.length <= LINEAR_STAGES_MAX &&
      stages.every((stage, at) => this.#labels.settled.has(at) || onlyPicksFields(stage));
    const leadingCount = stages.findIndex(({ name }) => name !== '$match');
    const leadingFilters = stages.slice(0, leadingCount < 0 ? undefined : leadingCount).map(({ argument }) => argument);
    const leading = Doc.from({ $and: [Doc.EMPTY, ...leadingFilters] });
    this.leadingFilter = leadingFilters.length > 0 ? leading : Doc.EMPTY;
    this.documentKeys = environment.collation ? undefined : documentKeysOf(leading);
  }

  /** Whether a change to a document, once its labels have passed, is delivered as it is. */
  get isPassThrough(): boolean {
    return this.#residual.length === 0;
  }

  get passesAllLabels(): boolean {
    return this.#labels.passesAll;
  }

  /** The operations on a namespace whose events could pass. */
  operationsPassing(namespace: Namespace): Operations {
    const ns = namespaceDocument(namespace);
    let operations = 0;
    for (const [name, bit] of Object.entries(OPERATION_BITS)) {
      if (this.#labels.passes(Doc.from({ operationType: operationTypeOf(name as OperationName), ns })))
        operations |= bit;
    }
    return operations;
  }

  /** The event as the client gets it, if it does. One that no stage changes is returned as it came, undecoded. */
  run(event: Doc, havePassedLabels: boolean): Doc | undefined {
    const result = runTogether(havePassedLabels ? this.#residual : this.#stages, event);
    if (result && result !== event && !this.#keepsTokens) checkToken(event.get('_id') as Value, result.get('_id'));
    return result;
  }
}

function onlyPicksFields({ name, argument }: Stage): boolean {
  if (name === SPLIT_STAGE) return true;
  if (Doc.from({ argument }).byteLength > LINEAR_STAGE_BYTES_MAX) return false;
  if (name !== '$project') return name === '$unset';
  return [...leavesOf(argument as Doc)].every(([, leaf]) => flagOf(leaf) !== undefined);
}

function checkToken(original: Value, found: Value | undefined): void {
  if (found !== undefined && identical(original, found)) return;
  throw new CommandError(
    'ChangeStreamFatalError',
    'Encountered an event whose _id field, which contains the resume token, was modified by the pipeline. Modifying ' +
      'the _id field of an event makes it impossible to resume the stream from that point. Only transformations that ' +
      `retain the unmodified _id field are allowed. Expected: ${formatValue(original)} but found: ${formatValue(found)}`,
  );
}

function checkSplitStage(argument: Value, isLast: boolean): void {
  if (!(argument instanceof Doc) || !argument.isEmpty) {
    throw new CommandError(7182800, `${SPLIT_STAGE} takes an empty object`);
  }
  if (!isLast) {
    throw new CommandError(7182802, `${SPLIT_STAGE} can only be used once, as the last stage of the pipeline`);
  }
}

function refuseStage(name: string): never {
  if (name === FEATURES_STAGE) {
    throw new CommandError(40602, `${FEATURES_STAGE} is only valid once, as the first stage that is given to watch()`);
  }
  if (name === '$changeStream') throw new CommandError(40602, '$changeStream is only valid as the first stage');
  if (!isKnownStage(name)) throw unknownStage(name);
  throw new CommandError('IllegalOperation', `${name} is not permitted in a $changeStream pipeline`);
}
