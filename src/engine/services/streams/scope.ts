import { CommandError } from '../../base/errors.js';
import { collectionOf, databaseOf, isInternalDatabase, type Namespace } from '../../base/namespace.js';
import { OPERATION_BITS, type Operations } from '../../storage/history/events/event.js';
import { isAbout, type Token, TokenKind } from '../../storage/history/token.js';

const { drop, rename, dropDatabase } = OPERATION_BITS;

/** What a stream watches: a collection, a database or the cluster. */
export class Scope {
  /** The operations that end the stream. */
  readonly endedBy: Operations;
  readonly namespace: Namespace | undefined;

  /** @param name A namespace, a database's name, or empty for the cluster. */
  private constructor(readonly name: string) {
    this.namespace = name.includes('.') ? name : undefined;
    this.endedBy = this.namespace ? drop | rename : name ? dropDatabase : 0;
  }

  /** @param target The namespace of the `aggregate`, without a collection for `aggregate: 1`. */
  static of(target: Namespace, isClusterWide: boolean): Scope {
    const [database, collection] = [databaseOf(target), collectionOf(target)];
    if (isClusterWide) {
      if (target === 'admin.') return new Scope('');
      throw new CommandError(
        'InvalidOptions',
        "A $changeStream with 'allChangesForCluster:true' may only be opened on the 'admin' database, and with no collection name",
      );
    }
    if (isInternalDatabase(database) || collection.startsWith('system.')) {
      throw new CommandError(
        'InvalidNamespace',
        `$changeStream may not be opened on the internal ${collection ? target : database}`,
      );
    }
    return new Scope(collection ? target : database);
  }

  static named(name: string): Scope {
    return new Scope(name);
  }

  contains(namespace: Namespace): boolean {
    if (this.name === '') return !isInternalDatabase(databaseOf(namespace));
    return this.name === (this.namespace ? namespace : databaseOf(namespace));
  }

  /** A token that marks only progress belongs to every scope. That of a copy is checked with its progress. */
  admits(token: Token): boolean {
    return this.name === '' || token.kind >= TokenKind.copy || isAbout(token, this.name);
  }
}
