import { once } from 'node:events';
import type { TLSSocket } from 'node:tls';
import { Caller } from './calls.js';
import { dial, PROTOCOLS } from './dial.js';

/** What is known of a connection whose ends have not checked each other's certificates. */
export interface Session {
  /** The same at both ends, and different on any other connection, so a proof that covers it cannot be relayed. */
  readonly binding: Buffer;
}

export const sessionOf = (socket: TLSSocket): Session => ({
  binding: socket.exportKeyingMaterial(32, 'EXPORTER-tesela-stranger', Buffer.alloc(0)),
});

interface Visit<Reply> extends Session {
  readonly reply: Reply;
  /** Whether one of the keys in `trusted` signed the certificate of the node that answered. */
  readonly isTrusted: boolean;
}

/** Sends one request to a node that may not know this one. Whoever answers can read it, so it must hold no secret. */
export async function askAsStranger<Reply>(
  address: string,
  request: (session: Session) => object,
  deadlineMs: number,
  trusted = '',
): Promise<Visit<Reply>> {
  const socket = dial(address, PROTOCOLS.stranger, { rejectUnauthorized: false, ca: [trusted] });
  const deadline = setTimeout(() => socket.destroy(new Error('no answer')), deadlineMs);
  const caller = new Caller(socket, address);
  try {
    await once(socket, 'secureConnect');
    const [session, isTrusted] = [sessionOf(socket), socket.authorized];
    const reply = await caller.call(Buffer.from(JSON.stringify(request(session))));
    return { ...session, isTrusted, reply: JSON.parse(reply.toString()) };
  } finally {
    clearTimeout(deadline);
    caller.close();
  }
}
