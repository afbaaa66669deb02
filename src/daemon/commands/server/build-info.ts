import { Doc } from '../../../engine/base/bson/document.js';
import { DOCUMENT_BYTES_MAX } from '../../../engine/base/limits.js';
import { MONGODB_VERSION } from '../../../engine/execution/reads/config-views.js';
import { HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const buildInfo: WireCommand = {
  privileges: HANDSHAKE,
  role: 'monitoring',
  run: ({ gateway }) => ({
    version: MONGODB_VERSION,
    versionArray: [...MONGODB_VERSION.split('.').map(Number), 0],
    modules: [],
    bits: 64,
    maxBsonObjectSize: DOCUMENT_BYTES_MAX,
    tesela: Doc.from({ name: 'Tesela', version: gateway.options.version }),
  }),
};
