import type { Document } from 'bson';
import { targetOf, type Write } from '../../../src/cli/verify/checker/evidence.js';
import type { Random } from '../../../src/cli/verify/random.js';
import { DATABASE } from './link.js';
import type { Session } from './session.js';

/** `tagged` is the one whose definition keeps changing. */
export const COLLECTIONS = ['accounts', 'counters', 'entries', 'tagged'] as const;
type Name = (typeof COLLECTIONS)[number];

/** Fields of `tagged` that hold arrays, and whose indexes come and go. */
export const LABELS = ['red', 'green', 'blue'] as const;

const ACCOUNTS = 8;
const COUNTERS = 3;
const TAGS = 12;
const CROWD = 12;

const bump = (by: number, fields = {}) => ({ $inc: { version: 1 }, $set: { by, ...fields } });
const targetsOf = (name: Name, ids: readonly number[]) => ids.map((id) => targetOf(name, id));

type Step = (session: Session, random: Random) => Promise<unknown>;

/** The writes that clients make. Few keys and fewer tags keep them colliding. */
export class Workload {
  #lastId = 0;
  /** Tags above `TAGS` are each given out once. */
  #lastTag = TAGS;
  /** The documents that may exist, and that no write has tried to delete. */
  readonly #living = { entries: [] as number[], tagged: [] as number[] };

  keyIn(name: Name, random: Random): number {
    return random.between(
      0,
      { accounts: ACCOUNTS, counters: COUNTERS, entries: this.#lastId + 1, tagged: this.#lastId + 1 }[name] - 1,
    );
  }

  openAccounts(session: Session): Promise<Write> {
    const ids = Array.from({ length: ACCOUNTS }, (_, id) => id);
    const open = (_id: number, by: number) => ({
      q: { _id },
      u: { $setOnInsert: { by, version: 1, balance: 100 } },
      upsert: true,
    });
    return session.write({ targets: targetsOf('accounts', ids) }, (by) => ({
      update: 'accounts',
      updates: ids.map((id) => open(id, by)),
    }));
  }

  insert(session: Session, name: 'entries' | 'tagged', contents: readonly Document[]): Promise<Write> {
    const ids = contents.map(() => ++this.#lastId);
    this.#living[name].push(...ids);
    return session.write({ targets: targetsOf(name, ids) }, (by) => ({
      insert: name,
      documents: ids.map((_id, at) => ({ _id, by, version: 1, ...contents[at] })),
      ordered: false,
    }));
  }

  readonly steps: Record<string, Step> = {
    count: (session, random) => {
      const _id = this.keyIn('counters', random);
      return session.write({ targets: [targetOf('counters', _id)] }, (by) => ({
        findAndModify: 'counters',
        query: { _id },
        update: bump(by),
        upsert: true,
        new: true,
      }));
    },
    countTwo: (session, random) => {
      const ids = twoOf(COUNTERS, random);
      return session.write({ targets: targetsOf('counters', ids) }, (by) => ({
        update: 'counters',
        updates: ids.map((_id) => ({ q: { _id }, u: bump(by), upsert: true })),
      }));
    },
    touchMany: (session, random) => {
      const name = random.pick(COLLECTIONS);
      const $gte = this.keyIn(name, random);
      const q = { _id: { $gte, $lt: $gte + 8 } };
      return session.write({}, (by) => ({ update: name, updates: [{ q, u: bump(by), multi: true }] }), false);
    },
    append: (session, random) =>
      this.insert(
        session,
        'entries',
        Array.from({ length: random.between(1, 4) }, () => ({ padding: padding(random) })),
      ),
    // Now and then so many write through one node that its next record waits for them to come back.
    crowd: async (session, random) => {
      const appendTwice = async (each: Session) => {
        await this.insert(each, 'entries', [{}]);
        await this.insert(each, 'entries', [{}]);
      };
      const rivals = Array.from({ length: random.chance(0.15) ? CROWD : 0 }, () => session.rival());
      await Promise.all([session, ...rivals].map(appendTwice));
    },
    remove: async (session, random) => {
      const name = random.pick(['entries', 'tagged'] as const);
      const _id = random.take(this.#living[name]);
      if (_id === undefined) return;
      await session.write({ deletes: targetOf(name, _id) }, () => ({
        delete: name,
        deletes: [{ q: { _id }, limit: 1 }],
      }));
    },
    tag: (session, random) => this.insert(session, 'tagged', [{ tag: random.between(1, TAGS) }]),
    retag: (session, random) => {
      const [from, tag] = [random.between(1, TAGS), random.between(1, TAGS)];
      const q = random.chance(0.5) ? { tag: from } : { _id: random.pick(this.#living.tagged.slice(-5)) ?? 0 };
      return session.write({}, (by) => ({ update: 'tagged', updates: [{ q, u: bump(by, { tag }) }] }));
    },
    // One commit moves a unique key from one document to another, while a rival inserts a document that wants it.
    handOver: async (session, random) => {
      const [tag, spare] = [++this.#lastTag, ++this.#lastTag];
      const inserting = this.insert(session, 'tagged', [{ tag }, { tag: ++this.#lastTag }]);
      const [from, to] = [this.#lastId - 1, this.#lastId];
      await inserting;
      const moves = (by: number) => [
        { q: { _id: from }, u: bump(by, { tag: spare }) },
        { q: { _id: to }, u: bump(by, { tag }) },
      ];
      const fillers = Array.from({ length: random.between(0, 6) }, () => ({ tag: ++this.#lastTag }));
      await Promise.all([
        this.insert(session.rival(), 'tagged', [...fillers, { tag }]),
        session.write({ targets: targetsOf('tagged', [from, to]) }, (by) => ({ update: 'tagged', updates: moves(by) })),
      ]);
    },
    // Its first insert is refused, and would have been the first array in an index that may be dropped at any moment.
    acrossCollections: async (session, random) => {
      const tag = ++this.#lastTag;
      await this.insert(session, 'tagged', [{ tag }]);
      const [refused, accepted] = [++this.#lastId, ++this.#lastId];
      const search = { version: { $gt: 0 }, _id: { $mod: [ACCOUNTS, random.between(0, ACCOUNTS - 1)] } };
      await session.write({}, (by) => ({
        bulkWrite: 1,
        $db: 'admin',
        ordered: false,
        nsInfo: ['tagged', 'accounts'].map((name) => ({ ns: `${DATABASE}.${name}` })),
        ops: [
          { insert: 0, document: { _id: refused, by, version: 1, tag, [random.pick(LABELS)]: [1, 2] } },
          { update: 1, filter: search, updateMods: bump(by) },
          { insert: 0, document: { _id: accepted, by, version: 1, tag: ++this.#lastTag } },
        ],
      }));
    },
    transfer: (session, random) => {
      const ids = twoOf(ACCOUNTS, random);
      const amount = random.between(1, 9);
      const [name, _id] = [random.pick(['entries', 'tagged'] as const), ++this.#lastId];
      const receipt = name === 'tagged' ? { tag: random.between(1, TAGS) } : { padding: padding(random) };
      return session.transact([...targetsOf('accounts', ids), targetOf(name, _id)], async (run, by) => {
        const found = await run({ find: 'accounts', filter: { _id: { $in: ids } } });
        // The client does the arithmetic, so the balances add up only if transactions are isolated.
        const updates = found?.cursor.firstBatch.map(({ _id, version, balance }: Document) => ({
          q: { _id },
          u: { by, version: version + 1, balance: balance + (_id === ids[0] ? -amount : amount) },
        }));
        if (!updates || !(await run({ update: 'accounts', updates }))) return false;
        return (await run({ insert: name, documents: [{ _id, by, version: 1, ...receipt }] })) !== undefined;
      });
    },
  };
}

function twoOf(count: number, random: Random): number[] {
  const first = random.between(0, count - 1);
  return [first, (first + random.between(1, count - 1)) % count];
}

/** Sometimes more than a record holds. */
const padding = (random: Random) => 'x'.repeat(random.chance(0.15) ? random.between(1000, 7000) : 0);
