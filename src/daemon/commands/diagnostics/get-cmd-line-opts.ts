import { Doc } from '../../../engine/base/bson/document.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { ownAddress } from '../../wire/topology.js';

/** A join token admits a node, and the URL of an etcd may hold a password. */
const masked = (argument: string, at: number, all: readonly string[]): string =>
  all[at - 1] === '--join' ? 'xxx' : argument.replace(/^--join=.*/s, '--join=xxx').replaceAll(/\/\/[^/,]*@/g, '//xxx@');

export const getCmdLineOpts: WireCommand = {
  privileges: onCluster('getCmdLineOpts'),
  adminOnly: true,
  run({ fields, core, gateway }) {
    fields.finish();
    return {
      argv: process.argv.slice(1).map(masked),
      parsed: Doc.from({
        net: Doc.from({ port: Number(ownAddress(core).split(':').at(-1)) }),
        storage: Doc.from({ dbPath: gateway.options.directory.path }),
      }),
    };
  },
};
