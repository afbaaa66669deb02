import assert from 'node:assert/strict';
import type { Document } from 'bson';
import type { Evidence } from '../../src/cli/verify/checker/evidence.js';
import { groupChanges, replay } from '../../src/cli/verify/checker/replay.js';
import { mergeStreams } from '../../src/cli/verify/checker/streams.js';
import { toTimestamp } from '../../src/engine/base/time/cluster-time.js';
import type { Engine } from '../../src/engine/engine.js';
import { TAG_INDEX } from './clients/operator.js';
import type { World } from './world/world.js';

// What the simulation can check beyond the stream guarantees, which the product's own checker covers.

/** Every change obeys the definition that its collection has at that point of the stream. */
export function checkDefinitions(evidence: Evidence): void {
  const events = mergeStreams(evidence);
  const changesOf = groupChanges(replay(events), ({ event }) => event);
  const keepsImages = new Set<string>();
  const tags = new Map<string, number>();
  let isUnique = false;
  for (const event of events) {
    const { operationType, ns, operationDescription, fullDocumentBeforeChange } = event as Document;
    const at = JSON.stringify(event);
    if (operationDescription?.changeStreamPreAndPostImages?.enabled) keepsImages.add(ns.coll);
    else if (operationType === 'modify' || operationType === 'drop') keepsImages.delete(ns.coll);
    const isAboutTags = operationDescription?.indexes?.some(({ name }: Document) => name === TAG_INDEX);
    if (isAboutTags || operationType === 'drop') isUnique = operationType === 'createIndexes';

    for (const { target, before, after } of changesOf.get(event) ?? []) {
      if (before && event.documentKey) {
        assert.deepEqual(fullDocumentBeforeChange, keepsImages.has(ns.coll) ? before : null, `wrong pre-image: ${at}`);
      }
      if (after && 'tag' in after) tags.set(target, after.tag as number);
      else tags.delete(target);
    }
    if (isUnique) assert.equal(new Set(tags.values()).size, tags.size, `a unique index holds a key twice after ${at}`);
  }
}

/** One machine's clock may have been a year ahead. */
export function checkClusterTime({ hosts: [{ engine, machine }] }: World): void {
  const leadMs = toTimestamp((engine as Engine).core.replica.time).seconds * 1000 - (machine.process?.wallMs() ?? 0);
  assert(leadMs < 60_000, `cluster time has been dragged ${leadMs} ms ahead`);
}
