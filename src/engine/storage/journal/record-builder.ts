import type { Proposal } from './proposal.js';
import { type Dependency, type Item, isApplied } from './record.js';

/** Gathers the items of one record. */
export class RecordBuilder {
  readonly items: Item[] = [];
  /** The proposal of each item. */
  readonly proposals: Proposal[] = [];
  leftBytes: number;
  /** Whether a proposal has been found void without being sent. */
  hasDropped = false;

  constructor(
    private readonly sequence: number,
    private readonly roomBytes: number,
  ) {
    this.leftBytes = roomBytes;
  }

  /** If not, it has to go ahead in parts. */
  canEverHold({ bytes, content }: Proposal): boolean {
    return bytes <= this.roomBytes || !('pieces' in content);
  }

  /** Takes the proposal, or settles it as void. Returns false if it has to wait for a later record. */
  offer(proposal: Proposal): boolean {
    const builtOn = this.#resolveDependencies(proposal);
    if (builtOn === 'void') {
      proposal.settle('a commit that it built on is void');
      this.hasDropped = true;
      return true;
    }
    if (builtOn === 'later' || (proposal.bytes > this.leftBytes && this.items.length > 0)) return false;
    this.leftBytes -= proposal.bytes;
    proposal.sequence = this.sequence;
    proposal.item = this.proposals.push(proposal) - 1;
    this.items.push(itemOf(proposal, builtOn));
    return true;
  }

  #resolveDependencies({ dependencies }: Proposal): Dependency[] | 'void' | 'later' | undefined {
    if (!dependencies?.size) return undefined;
    const resolved: Dependency[] = [];
    for (const [{ verdict, sequence, item }, keys] of dependencies) {
      if (isApplied(verdict)) resolved.push({ keys, appliedAt: verdict });
      else if (verdict !== undefined) return 'void';
      else if (sequence !== this.sequence) return 'later';
      else resolved.push({ keys, item });
    }
    return resolved;
  }
}

function itemOf({ content, checkedAt, lane }: Proposal, builtOn: Dependency[] | undefined): Item {
  if (!('pieces' in content)) return content;
  const { commit: decoded, pieces } = content;
  const body = lane ?? (pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces));
  return { kind: 'commit', body, decoded, checkedAt, builtOn };
}
