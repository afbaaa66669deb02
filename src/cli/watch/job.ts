import { hash } from 'node:crypto';
import { BSON } from 'mongodb';
import { namespaceOf, type Scope } from '../input/namespace.js';
import type { CommandLine } from './command-line.js';
import type { WatchFlags } from './flags.js';

/** What a watch was asked to do. */
export interface Job {
  readonly scope: Scope;
  readonly flags: WatchFlags;
  readonly line: CommandLine;
}

/** Whether the events go to something that confirms them, and not to stdout or a file. */
export const isDelivering = ({ exec, to }: WatchFlags): boolean => exec !== undefined || to !== undefined;

export const isToDatabase = ({ to }: WatchFlags): boolean => to !== undefined && to.kind !== 'webhook';

/** Whether a second run of the same command waits as a standby, instead of taking the consumer over. */
export const isExclusive = (flags: WatchFlags): boolean => flags.consumer !== undefined && isDelivering(flags);

/** Whether it has a bare `--resume-after` or `--start-after`. */
export const resumesFromSaved = (flags: WatchFlags): boolean =>
  [flags['resume-after'], flags['start-after']].includes('saved');

/** The stream that a position is in. Each partition has positions of its own. */
export const streamOf = ({ scope, flags: { partition } }: Job): string =>
  `${namespaceOf(scope)}${partition ? ` (partition ${partition.index}/${partition.of})` : ''}`;

/** A digest of the flags that choose among a stream's events. It is empty if they take them all. */
export function selectionOf({ op, match, pipeline, expanded, live }: WatchFlags): string {
  const chosen = { op: op && [...new Set(op)].sort(), match, pipeline, expanded: expanded || undefined, live };
  if (Object.values(chosen).every((value) => value === undefined)) return '';
  return hash('sha256', BSON.serialize(chosen, { ignoreUndefined: true })).slice(0, 16);
}

/** Whether the watch gets every event of a live query from its start, and so can show its documents as a table. */
export function describesWholeSet(flags: WatchFlags): boolean {
  const continues = flags['resume-after'] ?? flags['start-after'] ?? flags.checkpoint ?? flags.consumer;
  const choosesEvents = flags.op ?? flags.pipeline?.find((stage) => stage.has('$match'));
  return flags.live !== undefined && continues === undefined && choosesEvents === undefined;
}
