// What the library's `start` forks. Like `tesela start`, it first sees to SQLite's native module.
import { installSqlite } from './install-sqlite.js';

await installSqlite().then(
  () => import('../dist/library/node-process.js'),
  (error) => process.send({ error: error.message }, () => process.exit(1)),
);
