import { randomUUID } from 'node:crypto';
import { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import { databaseOf, type Namespace } from '../../../base/namespace.js';
import type { Origin } from '../../../base/origin.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Operation } from '../../../base/time/operation.js';
import type { WriteCore } from '../../../cluster/core.js';
import type { Environment } from '../../../query/environment.js';
import type { Batches } from '../../../query/pipeline/batches.js';
import type { Collection } from '../../../storage/state/collection.js';
import { changeSchema, notAView } from '../../schema/change.js';
import { creationOf, dropCollection } from '../../schema/collections.js';
import { errorOf, type Statement, type WriteRequest } from '../request.js';
import type { WriteRouter } from '../router.js';
import { compileMerge } from './merge.js';
import type { Merge, Output } from './spec.js';

export interface OutputOptions {
  readonly environment: Environment;
  readonly bypassValidation: boolean | undefined;
  readonly operation: Operation;
  readonly origin: Origin;
}

/** The option of a collection that `$out` is filling. It names the node that does. */
const TEMPORARY = 'temp';

/** What `$out` carries over from the collection that it replaces. */
const shapeOf = (collection: Collection | undefined): Doc =>
  Doc.from({
    options: collection?.options ?? Doc.EMPTY,
    specs: collection?.indexes.filter(({ builder }) => !builder).map(({ spec }) => spec) ?? [],
  });

/** Writes the results of pipelines into collections, a batch at a time. */
export class Outputs {
  readonly #filling = new Set<Namespace>();

  constructor(
    private readonly core: WriteCore,
    private readonly router: WriteRouter,
  ) {}

  /** Returns a time by which it is all applied. */
  async write(output: Output, batches: Batches, options: OutputOptions): Promise<ClusterTime> {
    await options.operation.wait(this.core.barrier());
    const target = notAView(this.core.state.catalog.get(output.namespace));
    if (output.kind === 'merge') return this.#merge(output, target, batches, options);
    if (target?.cap) throw new CommandError(17152, `$out cannot replace ${output.namespace}, which is capped`);
    const temporary = `${databaseOf(output.namespace)}.tmp.agg_out.${randomUUID()}`;
    this.#filling.add(temporary);
    try {
      await this.#replace(output.namespace, shapeOf(target), temporary, batches, options);
      return this.core.replica.time;
    } catch (error) {
      await dropCollection(this.core, temporary, options.origin);
      throw error;
    } finally {
      this.#filling.delete(temporary);
    }
  }

  /** Drops what a `$out` left behind when its node stopped. */
  async dropAbandoned(): Promise<void> {
    const { state, nodeId } = this.core;
    for (const { namespace, options } of state.catalog.list()) {
      const node = options.get(TEMPORARY) as string | undefined;
      if (node === undefined || this.#filling.has(namespace)) continue;
      if (node === nodeId || !state.members.isLive(state.members.get(node)))
        await dropCollection(this.core, namespace, this.core.origins.next('cleanup'));
    }
  }

  /** Fills a collection of its own, and renames that over the target in one commit. */
  async #replace(namespace: Namespace, shape: Doc, temporary: Namespace, batches: Batches, options: OutputOptions) {
    const { core } = this;
    const creation = creationOf(core, temporary, shape.get('options') as Doc);
    const definition = { ...creation.definition, indexes: (shape.get('specs') as Doc[]).map((spec) => ({ spec })) };
    const marked = { ...definition, options: definition.options.with(TEMPORARY, core.nodeId) };
    await changeSchema(core, options.origin, [temporary], () => [{ ...creation, definition: marked }]);
    for await (const batch of batches) {
      const statements = batch.map((document): Statement => ({ kind: 'insert', document }));
      await this.#send({ namespace: temporary, statements }, options);
    }
    await options.operation.pause();
    await changeSchema(core, options.origin, [temporary, namespace], () => {
      const [filled, target] = [core.state.catalog.get(temporary), core.state.catalog.get(namespace)];
      const isWhole =
        filled?.uuid?.equals(definition.uuid as Buffer) && filled.indexes.length === definition.indexes.length;
      if (!filled || !isWhole) {
        throw new CommandError('CommandFailed', `${temporary}, which $out was filling, was dropped or changed`);
      }
      if (target && !shapeOf(target).toBytes().equals(shape.toBytes())) {
        throw new CommandError(
          'CommandFailed',
          `The options or indexes of ${namespace} changed while $out was running`,
        );
      }
      // Without this event, a copy that is kept from the stream would lose its indexes in the rename.
      const indexes = filled.secondaryIndexes.map(({ spec }) => spec);
      const fields = Doc.from({ operationDescription: Doc.from({ indexes }) });
      const event = indexes.length > 0 ? { operation: 'createIndexes' as const, fields } : undefined;
      return [
        { kind: 'define', namespace: temporary, definition, event },
        { kind: 'rename', namespace: temporary, to: namespace },
      ];
    });
  }

  async #merge(merge: Merge, target: Collection | undefined, batches: Batches, options: OutputOptions) {
    const { environment } = options;
    const statementOf = compileMerge(merge, target, environment);
    const bound = [...environment.variables].filter(([name]) => !/^[A-Z]/.test(name));
    const variables = Doc.of(
      bound.map(([name, $literal]) => [name, $literal === undefined ? '$$REMOVE' : Doc.from({ $literal })]),
    );
    let time = this.core.replica.time;
    for await (const batch of batches) {
      const statements: Statement[] = [];
      for (const doc of batch) {
        if (options.operation.mustPause) await options.operation.yield();
        statements.push(statementOf(doc));
      }
      const result = await this.#send({ namespace: merge.namespace, statements, variables }, options);
      if (merge.whenNotMatched === 'fail' && result.matched < batch.length) {
        throw new CommandError(
          'MergeStageNoMatchingDocument',
          `$merge found no match in ${merge.namespace} for a document`,
        );
      }
      time = Math.max(time, result.time);
    }
    return time;
  }

  async #send(request: Omit<WriteRequest, 'ordered'>, { bypassValidation, operation, origin }: OutputOptions) {
    const result = await this.router.write({ ...request, ordered: false, bypassValidation, origin }, operation);
    if (result.errors[0]) throw errorOf(result.errors[0]);
    return result;
  }
}
