import { crc32 } from 'node:zlib';
import { Damage } from '../../../base/faults.js';

// A stored document is followed by its CRC-32, which catches damage that the page sums have yet to be checked for.

export const SEAL_BYTES = 4;
/**
 * Bytes that are followed by their own CRC-32 always sum to this. Each sum also starts from it, so any number of
 * sealed documents, end to end, are checked by one call.
 */
const RESIDUE = 0x2144df1c;

export function seal(bytes: Buffer): Buffer {
  const sealed = Buffer.allocUnsafe(bytes.length + SEAL_BYTES);
  sealed.set(bytes);
  sealed.writeUInt32LE(crc32(bytes, RESIDUE), bytes.length);
  return sealed;
}

export function checkSeals(sealed: Buffer): void {
  if (crc32(sealed, RESIDUE) !== RESIDUE) throw new Damage('the store is damaged: a document fails its checksum');
}

export function unseal(sealed: Buffer): Buffer {
  checkSeals(sealed);
  return sealed.subarray(0, sealed.length - SEAL_BYTES);
}
