import type { Logger } from 'pino';
import type { NodeId } from '../../engine/base/peers.js';
import type { EtcdClient } from '../etcd/client.js';
import type { Identity } from '../tls/identity.js';
import type { Receipt } from './cluster-file.js';
import type { LocalView } from './local-view.js';
import type { RosterStore } from './roster-store.js';

/**
 * Stops a node that an old image of its disk has turned into a second cluster:
 *
 * 1. n1 is the only voter, and its disk is copied.
 * 2. n2 and n3 join and vote. Each time that the roster changes, n1 saves it and gives them a sealed receipt for it.
 * 3. The copy is put back. n1 believes again that it is a majority by itself, so its etcd takes writes.
 * 4. n2 shows n1 the receipt. n1 does not know n2, but it knows its own seal, on a roster later than any that it has.
 *
 * So the nodes that are ahead carry on, and nobody can stop a node with anything but its own word.
 */
export class ForkDetector {
  /** The latest serial number that this directory is known to have saved, if it has forgotten doing so. */
  #forgottenSerial = 0;

  constructor(
    private readonly view: LocalView,
    private readonly identity: Identity,
    private readonly store: RosterStore,
    private readonly client: EtcdClient,
    private readonly log: Logger,
  ) {}

  get receipt(): Receipt {
    return this.#receiptFor(this.view.savedSerial);
  }

  /** Keeps another node's receipt, to show it later. */
  keep(node: NodeId, receipt: Receipt): void {
    const { receipts } = this.view.file;
    if (receipt.serial > (receipts[node]?.serial ?? 0)) this.view.save({ receipts: { ...receipts, [node]: receipt } });
  }

  /** Looks at what is said to be one of this node's receipts. It may come from anyone. */
  examine(receipt: Receipt | undefined): void {
    const { view } = this;
    if (typeof receipt?.serial !== 'number' || receipt.serial <= view.savedSerial) return;
    // Both are sealed again, so that the time which the comparison takes says nothing of the right seal.
    if (this.identity.seal(`${receipt.seal}`) !== this.identity.seal(this.#receiptFor(receipt.serial).seal)) return;
    if (this.#forgottenSerial === 0) {
      this.log.warn(
        "this directory is an old image of the node's disk; without --seeds, it cannot catch up if keys were rotated since",
      );
    }
    this.#forgottenSerial = Math.max(this.#forgottenSerial, receipt.serial);
    const voters = Object.keys(view.file.roles).filter((id) => view.file.roles[id] === 'voter');
    if (voters.length === 1 && voters[0] === view.nodeId) view.end('forked');
  }

  /**
   * An old image of one voter among several is harmless, since it only catches up. It is a fork if its member has a
   * majority, of other old images, that confirms a roster older than the one forgotten.
   */
  async check(): Promise<void> {
    const [member, forgotten] = [this.client.home, this.#forgottenSerial];
    if (forgotten === 0 || !member) return;
    if ((await this.store.serialAt(member)) < forgotten) this.view.end('forked');
    else this.#forgottenSerial = 0;
  }

  #receiptFor(serial: number): Receipt {
    return { serial, seal: this.identity.seal(`${this.view.file.origin.identity} ${serial}`) };
  }
}
