import type { MongoClient } from 'mongodb';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import { namespaceOf, type Scope } from '../input/namespace.js';
import { Admin } from './admin.js';

/** The id of a Tesela cluster. Undefined for a MongoDB, and for a user who may not watch this scope. */
export async function clusterIdOf(client: MongoClient, scope: Scope): Promise<string | undefined> {
  try {
    return (await new Admin(client).history(namespaceOf(scope))).clusterId;
  } catch (error) {
    const code = serverCodeOf(error);
    if (code === SERVER_CODE.CommandNotFound || code === SERVER_CODE.Unauthorized) return undefined;
    throw error;
  }
}
