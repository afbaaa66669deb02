import { hash } from 'node:crypto';
import { detach } from '../../base/codec.js';
import { AccountTable } from '../access/account-table.js';
import type { ChangeAccounts } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

interface AccountsHead {
  readonly version: number;
  readonly secret: string;
}

/** The cluster's users and roles. They are in no collection, so no query or stream can reach them. */
export class Accounts extends AccountTable {
  readonly #heads: SavedMap<'head', AccountsHead>;
  #head: AccountsHead;

  constructor(maps: SavedMaps) {
    super(maps.open('users'), maps.open('roles'));
    this.#heads = maps.open('accounts');
    this.#head = this.#heads.get('head') ?? { version: 0, secret: '' };
  }

  /** Rises with every change, so whatever was worked out from the accounts holds for as long as this stays. */
  get version(): number {
    return this.#head.version;
  }

  /** A secret that all nodes share and no client knows. It is set when the first user is made. */
  get secret(): string {
    return this.#head.secret;
  }

  /** Returns why the change is void, if it is. Its writer checked it, and its author's rights, at one version. */
  apply({ change, replacesVersion }: ChangeAccounts): string | undefined {
    if (replacesVersion !== this.version) return 'the accounts have changed meanwhile';
    this.change(detach(change));
    const secret = this.secret || (change.kind === 'putUser' ? hash('sha256', change.user.verifier.serverKey) : '');
    this.#head = { version: replacesVersion + 1, secret };
    this.#heads.set('head', this.#head);
    return undefined;
  }
}
