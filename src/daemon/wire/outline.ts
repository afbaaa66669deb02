import { int32At, terminatorAt, valueLength } from '../../engine/base/bson/layout.js';
import { Type } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { COMMAND_ITEMS_MAX } from '../../engine/base/limits.js';

/** An item takes at least its type and the end of its name. */
const ITEM_BYTES_MIN = 2;

/**
 * A command's fields, and the members of those, are decoded in one step and take many times their bytes. So they are
 * counted first. A replacement for `findAndModify` is a user's document, and may have any number.
 */
export function checkOutline(message: Buffer, start: number): void {
  if (int32At(message, start) < ITEM_BYTES_MIN * COMMAND_ITEMS_MAX) return;
  let count = 0;
  function countItems(from: number, isCommand: boolean): void {
    for (let at = from + 4, type = message[at]; type; type = message[at]) {
      if (++count > COMMAND_ITEMS_MAX) {
        throw new CommandError('Overflow', `A command's fields may have at most ${COMMAND_ITEMS_MAX} members in all`);
      }
      const valueAt = terminatorAt(message, at + 1) + 1;
      const hasMembers = isCommand && (type === Type.object || type === Type.array);
      if (hasMembers && message.toString('latin1', at + 1, valueAt - 1) !== 'update') countItems(valueAt, false);
      at = valueAt + valueLength(message, type, valueAt);
    }
  }
  countItems(start, true);
}
