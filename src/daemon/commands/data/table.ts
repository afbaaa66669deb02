import { aggregate } from './aggregate.js';
import { bulkWrite } from './bulk-write.js';
import { count } from './count.js';
import { deleteCommand } from './delete.js';
import { distinct } from './distinct.js';
import { explain } from './explain.js';
import { find } from './find.js';
import { findAndModify } from './find-and-modify.js';
import { getMore } from './get-more.js';
import { insert } from './insert.js';
import { killCursors } from './kill-cursors.js';
import { update } from './update.js';

export const DATA_COMMANDS = {
  aggregate,
  bulkWrite,
  count,
  delete: deleteCommand,
  distinct,
  explain,
  find,
  findAndModify,
  findandmodify: findAndModify,
  getMore,
  insert,
  killCursors,
  update,
};
