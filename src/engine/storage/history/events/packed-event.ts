import type { Doc } from '../../../base/bson/document.js';
import type { Namespace } from '../../../base/namespace.js';
import { bytesOf, readEvent, type StoredEvent } from './event.js';

/** An event as it travels to another node, or into a backup. */
export type PackedEvent = readonly [
  namespace: Namespace,
  bytes: Buffer,
  before: Doc | undefined,
  after: Doc | undefined,
  origin: Doc | undefined,
];

export function packEvent(event: StoredEvent, withImages: boolean): PackedEvent {
  const { before, after } = withImages ? event : {};
  return [event.namespace, bytesOf(event), before, after, event.origin];
}

export const unpackEvent = ([namespace, bytes, before, after, origin]: PackedEvent): StoredEvent =>
  readEvent(namespace, bytes, 0, before, after, origin);
