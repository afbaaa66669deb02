import { Doc } from '../../../base/bson/document.js';
import { CommandError } from '../../../base/errors.js';
import { DOCUMENT_BYTES_MAX } from '../../../base/limits.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Environment } from '../../../query/environment.js';
import { withMetadataOf } from '../../../query/match/search.js';
import { keepingMetadata } from '../../../query/metadata.js';
import { compileFindProjection } from '../../../query/projection/compile.js';
import { compileUpdate, type Update } from '../../../query/update/compile.js';
import type { Collection } from '../../../storage/state/collection.js';
import type { Reader } from '../../reads/reader.js';
import { Selector } from '../../reads/select.js';
import type { DeleteStatement, UpdateStatement, WriteRequest } from '../request.js';
import { Candidates } from './candidates.js';

/** An update or a delete, compiled, with the documents that its search has found. */
export class Target {
  readonly selector: Selector;
  /** The environment in which its sort and its projection are evaluated. */
  readonly environment: Environment;
  readonly update: Update | undefined;
  readonly candidates: Candidates;
  /** The search reads the data as of this time, or a later one. */
  readonly searchedAt: ClusterTime;
  readonly #project: ((document: Doc) => Doc) | undefined;

  /** @param reader What the search reads, if the statement needs one. */
  constructor(
    readonly statement: UpdateStatement | DeleteStatement,
    readonly collection: Collection | undefined,
    environment: Environment,
    reader: Reader & { readonly time: ClusterTime },
    { keepsEmptyTimestamps }: WriteRequest,
  ) {
    const projection = statement.returns?.projection;
    this.environment = withMetadataOf(environment, statement.filter, projection, statement.sort);
    this.selector = new Selector(reader, collection, statement, this.environment);
    this.searchedAt = reader.time;
    if (statement.kind === 'update') {
      const { arrayFilters, filter } = statement;
      this.update = compileUpdate(
        statement.update,
        { arrayFilters, filter, keepsEmptyTimestamps },
        withConstants(environment, statement),
      );
      if (statement.multi && this.update.isReplacement) {
        throw new CommandError('FailedToParse', 'multi update is not supported for replacement-style update');
      }
    }
    if (projection && !projection.isEmpty) {
      this.#project = compileFindProjection(projection, statement.filter, this.environment);
    }
    const { point } = this.selector;
    this.candidates = new Candidates(collection ? (point === undefined ? undefined : [point]) : []);
  }

  /** What `findAndModify` gives back. It is projected before the write, so that a failure there writes nothing. */
  returned(before: Doc | undefined, after: Doc): Doc | undefined {
    const { returns } = this.statement;
    const image = returns && (returns.image === 'before' ? before : after);
    if (!image || !this.#project) return image;
    const projected = this.#project(
      before && this.environment.metadata ? keepingMetadata(this.selector.annotate(before), image) : image,
    );
    checkFitsReply(projected.byteLength);
    return projected;
  }
}

function withConstants(environment: Environment, { constants, update }: UpdateStatement): Environment {
  if (!constants) return environment;
  if (update instanceof Doc) {
    throw new CommandError(51198, 'Constant values may only be specified for pipeline updates');
  }
  return { ...environment, variables: new Map([...environment.variables, ...constants.fields]) };
}

/** A write that could not be reported is not made. */
export function checkFitsReply(bytes: number): void {
  if (bytes <= DOCUMENT_BYTES_MAX) return;
  throw new CommandError(
    'BSONObjectTooLarge',
    `Nothing was written for this statement: the reply, with its document or upserted ids, would exceed ${DOCUMENT_BYTES_MAX} bytes`,
  );
}
