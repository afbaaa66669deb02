import { Doc } from '../../engine/base/bson/document.js';
import { Double } from '../../engine/base/bson/value.js';
import type { CommandError } from '../../engine/base/errors.js';
import type { Answer, Responder } from '../wire/connection.js';

/** Stands in for a node that has no engine, so that clients hear why. Drivers quote it when they give up waiting. */
export function refuser({ message, code, codeName }: CommandError): Responder {
  const document = Doc.from({ errmsg: message, code, codeName, ok: new Double(0) }).detach();
  const answer: Answer = { document, bytes: document.byteLength };
  // Users are kept in the store, which is closed, so every client counts as not logged in.
  return { answer: async () => answer, refuse: () => answer, isStranger: () => true };
}
