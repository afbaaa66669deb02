import { freePort } from '../harness/programs.js';
import { Scope } from '../harness/scope.js';
import { TeselaNode } from '../servers/tesela.js';
import { MongoStore, type MongoTable } from '../stores/mongo-store.js';
import type { TableOptions } from '../stores/store.js';
import { requireSingleNode, type Setting } from './row.js';

interface OwnNode {
  node: TeselaNode;
  store: MongoStore;
  table: MongoTable;
}

/** An empty node with one table, for a row that would otherwise count the memory and files of earlier rows. */
export async function startOwnNode(setting: Setting, options?: TableOptions): Promise<OwnNode> {
  requireSingleNode(setting);
  // A port that it can come back on.
  const node = new TeselaNode(setting.scope, { port: await freePort() });
  await node.start();
  // Its folder is removed whole, so nothing has to be dropped first.
  const neverClosed = new Scope();
  const store = await MongoStore.open(neverClosed, node.uri);
  return { node, store, table: await store.createTable(neverClosed, options) };
}
