import { Doc } from '../../../engine/bson/document.js';
import { DOCUMENT_BYTES_MAX } from '../../../engine/limits.js';
import { HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** Clients choose their features by `version`, so it is that of the MongoDB whose protocol this is. */
export const buildInfo: WireCommand = {
  privileges: HANDSHAKE,
  role: 'monitoring',
  run: ({ gateway }) => ({
    version: '8.0.0',
    versionArray: [8, 0, 0, 0],
    modules: [],
    bits: 64,
    maxBsonObjectSize: DOCUMENT_BYTES_MAX,
    tesela: Doc.from({ name: 'Tesela', version: gateway.options.version }),
  }),
};
