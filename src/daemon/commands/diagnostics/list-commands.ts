import { Doc } from '../../../engine/base/bson/document.js';
import { ANY_PRIVILEGE, HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

const describe = ({ privileges, adminOnly }: WireCommand): Doc =>
  Doc.from({ help: '', requiresAuth: privileges !== HANDSHAKE, secondaryOk: true, adminOnly: adminOnly ?? false });

/** It is given the table that it is part of. */
export const listCommandsOf = (commands: () => ReadonlyMap<string, WireCommand>): WireCommand => ({
  privileges: ANY_PRIVILEGE,
  run({ fields }) {
    fields.finish();
    const sorted = [...commands()].sort(([left], [right]) => (left < right ? -1 : 1));
    return { commands: Doc.of(sorted.map(([name, command]) => [name, describe(command)])) };
  },
});
