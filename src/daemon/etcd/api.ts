import { readFileSync } from 'node:fs';
import protobuf from 'protobufjs';
import type { GrpcMethod } from './grpc.js';

/** Member ids use all 64 bits, so every 64-bit field arrives as decimal text. */
type Int64 = string;
type Nothing = Record<string, never>;

export interface KeyValue {
  readonly modRevision: Int64;
  /** How many times the key has been put. */
  readonly version: Int64;
  readonly value: Buffer;
}

interface RangeRequest {
  key: string;
  rangeEnd?: string;
  keysOnly?: boolean;
  countOnly?: boolean;
}

interface RangeReply {
  kvs: KeyValue[];
  count: Int64;
}

export type Operation = { range: RangeRequest } | { put: { key: string; value: Buffer } } | { delete: { key: string } };

export type Compare =
  | { key: string; target: 'VERSION'; version: number }
  | { key: string; target: 'MOD_REVISION'; modRevision: Int64 }
  | { key: string; target: 'VALUE'; value: string };

export interface TxnReply {
  header: { revision: Int64 };
  succeeded: boolean;
  outcomes: { range: RangeReply | null }[];
}

export interface Member {
  readonly id: Int64;
  /** Empty, like `clientUrls`, until the member first starts. */
  readonly name: string;
  readonly peerUrls: string[];
  readonly clientUrls: string[];
  readonly isLearner: boolean;
}

export interface MemberStatus {
  readonly header: { memberId: Int64 };
  readonly version: string;
  /** '0' while the member knows of none. */
  readonly leader: Int64;
  readonly raftIndex: Int64;
  readonly isLearner: boolean;
}

interface Alarm {
  memberId: Int64;
  kind: 'NOSPACE' | 'CORRUPT';
}

export interface WatchRequest {
  create: { key: string; startRevision: number; fragment: boolean };
}

export interface WatchReply {
  canceled: boolean;
  compactRevision: Int64;
  events: { kv: KeyValue }[];
}

/** The unary calls of proto/etcd.proto, each with its request and its reply. */
interface Calls {
  Range: [RangeRequest, RangeReply];
  Txn: [{ compare: Compare[]; success: Operation[]; failure?: Operation[] }, TxnReply];
  Compact: [{ revision: number; physical?: boolean }, Nothing];
  MemberAdd: [{ peerUrls: string[]; isLearner: boolean }, Nothing];
  MemberList: [Nothing, { members: Member[] }];
  MemberPromote: [{ id: Int64 }, Nothing];
  MemberRemove: [{ id: Int64 }, Nothing];
  MemberUpdate: [{ id: Int64; peerUrls: string[] }, Nothing];
  Alarm: [{ action: 'GET' } | ({ action: 'DEACTIVATE' } & Alarm), { alarms: Alarm[] }];
  Defragment: [Nothing, Nothing];
  MoveLeader: [{ id: Int64 }, Nothing];
  Status: [Nothing, MemberStatus];
}

export type CallName = keyof Calls;
export type RequestOf<Name extends CallName> = Calls[Name][0];
export type ReplyOf<Name extends CallName> = Calls[Name][1];

type Methods = { [Name in CallName]: GrpcMethod<RequestOf<Name>, ReplyOf<Name>> } & {
  Watch: GrpcMethod<WatchRequest, WatchReply>;
};

const AS_PLAIN_OBJECTS: protobuf.IConversionOptions = { longs: String, enums: String, defaults: true };

const { root } = protobuf.parse(readFileSync(new URL('../../../proto/etcd.proto', import.meta.url), 'utf8'));

function describe(method: protobuf.Method): GrpcMethod<object, object> {
  const { name, parent, requestType, responseType, responseStream = false } = method;
  const [request, reply] = [root.lookupType(requestType), root.lookupType(responseType)];
  return {
    path: `/etcdserverpb.${parent?.name}/${name}`,
    isStreamed: responseStream,
    encode: (fields) => request.encode(request.fromObject(fields)).finish(),
    decode: (bytes) => reply.toObject(reply.decode(bytes), AS_PLAIN_OBJECTS),
  };
}

export const METHODS = Object.fromEntries(
  ['KV', 'Watch', 'Cluster', 'Maintenance']
    .flatMap((service) => root.lookupService(`etcdserverpb.${service}`).methodsArray)
    .map((method) => [method.name, describe(method)]),
) as unknown as Methods;
