import type { Store } from '../stores/store.js';

/** A running system that rows are measured on. */
export interface Target {
  /** Its name, version and set-up, for the report. */
  description: string;
  store: Store;
}

/** This machine cannot run the peer. The report says so, and why. */
export class MissingPeer extends Error {}
