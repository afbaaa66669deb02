import type { Fields } from '../base/bson/document.js';
import { Doc } from '../base/bson/document.js';
import { decode, decodeValidated, encode } from '../base/codec.js';
import { CommandError } from '../base/errors.js';
import { checkFormat } from '../base/format.js';
import type { PeerHandler, Peers } from '../base/peers.js';

const PEER_PROTOCOL = 1;

/** A call between nodes. It is declared beside the code that answers it, which is what types both ends. */
export class Method<Request, Reply> {
  declare readonly signature: (request: Request) => Reply;
  constructor(readonly name: string) {}
}

/** A `CommandError` as it travels. */
export interface PeerError {
  readonly code: number;
  readonly message: string;
  readonly details: Doc;
}

export const packError = ({ code, message, details }: CommandError): PeerError => ({
  code,
  message,
  details: Doc.from(details as Fields),
});

export const unpackError = ({ code, message, details }: PeerError): CommandError =>
  new CommandError(code, message, Object.fromEntries(details.fields));

type Envelope<Reply> = { readonly reply: Reply } | PeerError;

/** A `CommandError` of the peer is thrown again here. Any other error means that the call's fate is unknown. */
export async function callPeer<Request, Reply>(
  peers: Peers,
  peerAddress: string,
  method: Method<Request, Reply>,
  request: Request,
): Promise<Reply> {
  const envelope = decode<Envelope<Reply>>(
    await peers.call(peerAddress, encode([PEER_PROTOCOL, method.name, request])),
  );
  if (!('code' in envelope)) return envelope.reply;
  throw unpackError(envelope);
}

/** The methods that this node answers. */
export class PeerService {
  readonly #handlers = new Map<string, (request: never) => unknown>();

  on<Request, Reply>(method: Method<Request, Reply>, handler: (request: Request) => Reply | Promise<Reply>): void {
    this.#handlers.set(method.name, handler);
  }

  readonly answer: PeerHandler = async (bytes) => {
    const [protocol, name, request] = decodeValidated<[number, string, never]>(bytes);
    checkFormat('A request from a peer', protocol, PEER_PROTOCOL);
    const handler = this.#handlers.get(name);
    if (!handler) throw new Error(`this node does not answer ${name}`);
    try {
      return encode({ reply: await handler(request) });
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      return encode(packError(error));
    }
  };
}
