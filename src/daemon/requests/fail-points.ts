import { setTimeout as sleep } from 'node:timers/promises';
import { Doc } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import type { Value } from '../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../engine/base/errors.js';
import type { Connection } from '../wire/connection.js';

const NAMES = ['failCommand', 'failGetMoreAfterCursorCheckout'] as const;
type FailPointName = (typeof NAMES)[number];

/** What a fail point does to a command. */
export interface Fault {
  readonly commands: readonly Value[] | undefined;
  readonly appName: string | undefined;
  readonly namespace: string | undefined;
  readonly errorCode: number | undefined;
  /** Given, even empty, they replace the node's own. */
  readonly errorLabels: readonly Value[] | undefined;
  readonly writeConcernError: Doc | undefined;
  readonly closesConnection: boolean;
  readonly blockMs: number;
}

/** Faults on demand, for testing clients. Only a node started with `--test-commands` has them. */
export class FailPoints {
  readonly #active = new Map<FailPointName, { readonly fault: Fault; skips: number; times: number }>();

  configure(name: string, mode: Value | undefined, data: Doc): void {
    const known = NAMES.find((candidate) => candidate === name);
    if (!known) throw unsupported(`the fail point ${name}`);
    if (mode === 'off') return void this.#active.delete(known);
    if (mode !== 'alwaysOn' && !(mode instanceof Doc)) {
      throw new CommandError('BadValue', 'mode must be "off", "alwaysOn", {times} or {skip}');
    }
    const counts = new FieldReader(mode === 'alwaysOn' ? Doc.EMPTY : mode, 'mode');
    const [skips, times] = [counts.count('skip') ?? 0, counts.count('times') ?? Number.POSITIVE_INFINITY];
    counts.finish();
    this.#active.set(known, { fault: readFault(data, known), skips, times });
  }

  /** The fault that this command is due, if any. */
  take(name: FailPointName, command: string, namespace: string, { appName }: Connection): Fault | undefined {
    const point = this.#active.get(name);
    if (!point || command === 'configureFailPoint') return undefined;
    const { fault } = point;
    const isMeant =
      (fault.commands?.includes(command) ?? true) &&
      (fault.appName ?? appName) === appName &&
      (fault.namespace ?? namespace) === namespace;
    return isMeant && point.skips-- <= 0 && point.times-- > 0 ? fault : undefined;
  }
}

/** Throws if the fault fails the command. */
export async function inflict({ blockMs, closesConnection, errorCode }: Fault, connection: Connection): Promise<void> {
  if (blockMs > 0) await sleep(blockMs);
  if (closesConnection) connection.close();
  if (closesConnection || errorCode !== undefined) {
    throw new CommandError(errorCode ?? 'Interrupted', "Failing command via 'failCommand' failpoint");
  }
}

function readFault(data: Doc, name: FailPointName): Fault {
  const fields = new FieldReader(data, 'data');
  const blockMs = fields.count('blockTimeMS') ?? 0;
  const fault = {
    commands: name === 'failCommand' ? (fields.array('failCommands') ?? fields.missing('failCommands')) : undefined,
    appName: fields.string('appName'),
    namespace: fields.string('namespace'),
    errorCode: fields.count('errorCode'),
    errorLabels: fields.array('errorLabels'),
    writeConcernError: fields.document('writeConcernError'),
    closesConnection: fields.flag('closeConnection') ?? false,
    blockMs: fields.flag('blockConnection') ? blockMs : 0,
  };
  fields.accept('failInternalCommands');
  fields.finish();
  return fault;
}
