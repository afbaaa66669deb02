import { EventEmitter } from 'node:events';
import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
} from 'node:http2';
import type { Socket } from 'node:net';
import { unescape as unescapeText } from 'node:querystring';
import { FrameSplitter } from '../system/frame-splitter.js';

// gRPC straight on HTTP/2. A general client takes twice the processor time for a call, and every write waits for one.

export const GrpcStatus = {
  ok: 0,
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  outOfRange: 11,
  unavailable: 14,
} as const;

export class GrpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export interface GrpcMethod<Request, Reply> {
  readonly path: string;
  /** Whether the call stays open after its request, and has any number of replies. */
  readonly isStreamed: boolean;
  encode(request: Request): Uint8Array;
  decode(bytes: Buffer): Reply;
}

/** A message follows a byte that says whether it is compressed, which none is, and its length in 32 bits. */
const PREFIX_BYTES = 5;
/** The default of 64 KiB would let one record through in each round trip. */
const WINDOW_BYTES = 4 * 1024 * 1024;
/** Node.js refuses new calls on a connection that buffers more than this. */
const BUFFERED_MEGABYTES_MAX = 256;

const HEADERS = { ':method': 'POST', 'content-type': 'application/grpc', te: 'trailers' };
const CLOSED = 'the connection closed';

/** One HTTP/2 connection. Once it has broken it stays so, and its owner makes another. */
export class GrpcChannel {
  readonly #session: ClientHttp2Session;
  #openCount = 0;
  #isRetired = false;
  #failure = CLOSED;

  constructor(
    url: string,
    private readonly socket: Socket,
  ) {
    const session = connect(url, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW_BYTES, enablePush: false },
      maxSessionMemory: BUFFERED_MEGABYTES_MAX,
    });
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    session.on('error', ({ message }: Error) => {
      this.#failure = message;
    });
    session.once('close', () => socket.destroy());
    this.#session = session;
  }

  get isBroken(): boolean {
    return this.#session.closed || this.#session.destroyed;
  }

  open<Request, Reply>(
    method: GrpcMethod<Request, Reply>,
    request: Request,
    metadata: OutgoingHttpHeaders,
  ): GrpcCall<Reply> {
    const frame = framed(method.encode(request));
    this.#openCount++;
    const call = new GrpcCall(method.decode, () => {
      this.#openCount--;
      if (this.#isRetired) this.retire();
    });
    if (this.isBroken) {
      setImmediate(() => call.end(unavailable(this.#failure)));
      return call;
    }
    const stream = this.#session.request({ ...HEADERS, ':path': method.path, ...metadata });
    call.listenTo(stream);
    if (method.isStreamed) stream.write(frame);
    else stream.end(frame);
    return call;
  }

  /** Closes once the calls under way have ended. It takes no leave of the server, which may be frozen. */
  retire(): void {
    this.#isRetired = true;
    if (this.#openCount > 0) return;
    this.#session.destroy();
    this.socket.destroy();
  }
}

/** Emits `data` for each reply, and then `end` with the error, if there is one. After `cancel` it emits nothing. */
export class GrpcCall<Reply> extends EventEmitter<{ data: [Reply]; end: [GrpcError | undefined] }> {
  readonly #frames = new FrameSplitter(PREFIX_BYTES, (bytes, at) => bytes.readUInt32BE(at + 1));
  #stream: ClientHttp2Stream | undefined;
  #isOver = false;

  constructor(
    private readonly decode: (bytes: Buffer) => Reply,
    private readonly onOver: () => void,
  ) {
    super();
  }

  listenTo(stream: ClientHttp2Stream): void {
    this.#stream = stream;
    let status: IncomingHttpHeaders = {};
    const noteStatus = (headers: IncomingHttpHeaders) => {
      status = headers;
    };
    // A call that fails at once has its status in the first headers, and no trailers.
    stream.on('response', noteStatus).on('trailers', noteStatus);
    stream.on('data', (chunk: Buffer) => this.#receive(chunk));
    stream.on('end', () => {
      // Both sides have finished, so there is nothing to cancel.
      if (stream.writableFinished) this.#stream = undefined;
      this.end(errorIn(status));
    });
    stream.on('error', (error) => this.end(unavailable(((error.cause ?? error) as Error).message)));
    stream.on('close', () => this.#isOver || this.end(unavailable(CLOSED)));
  }

  cancel(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#stream?.close(constants.NGHTTP2_CANCEL);
    this.#stream?.destroy();
    this.onOver();
  }

  end(error: GrpcError | undefined): void {
    if (this.#isOver) return;
    this.cancel();
    this.emit('end', error);
  }

  #receive(chunk: Buffer): void {
    for (const frame of this.#frames.add(chunk)) {
      if (this.#isOver) return;
      let reply: Reply;
      try {
        reply = this.decode(frame.subarray(PREFIX_BYTES));
      } catch (error) {
        this.end(unavailable(`a reply is malformed: ${(error as Error).message}`));
        return;
      }
      this.emit('data', reply);
    }
  }
}

function framed(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  frame[0] = 0;
  frame.writeUInt32BE(message.length, 1);
  frame.set(message, PREFIX_BYTES);
  return frame;
}

export const unavailable = (reason: string): GrpcError => new GrpcError(GrpcStatus.unavailable, reason);

function errorIn(headers: IncomingHttpHeaders): GrpcError | undefined {
  const { ':status': httpStatus, 'grpc-status': code, 'grpc-message': message = '' } = headers;
  if (code !== undefined) {
    return Number(code) === GrpcStatus.ok ? undefined : new GrpcError(Number(code), unescapeText(String(message)));
  }
  const isRefused = httpStatus !== undefined && Number(httpStatus) !== constants.HTTP_STATUS_OK;
  return unavailable(isRefused ? `it answers with HTTP status ${httpStatus}` : CLOSED);
}
