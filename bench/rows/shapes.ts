import type { Scope } from '../harness/scope.js';
import { type Shape, USUAL_SHAPE } from '../stores/shapes.js';
import { connectDriver, connectMany, Load, readers } from './load.js';
import { bareStream, historyOf, type Past, replayRow, streamOfLines } from './replay.js';
import type { Row } from './row.js';
import { type Connect, insertRow } from './throughput.js';

const driverStream = (scope: Scope, { table, replay }: Past) => table.prepareDriverStream(scope, replay);

const pipedStream = async (scope: Scope, { table, replay }: Past) =>
  streamOfLines(scope, await table.prepareTail(scope, replay));

/** Reads by `_id` all over the table that the shape's history left. */
function readRow(name: string, label: string, connect: Connect, shape: Shape): Row {
  return {
    name,
    figures: [{ label, unit: 'reads/s' }],
    async measure(setting) {
      const { table, replay } = (await historyOf(setting, shape)).busy;
      return [await new Load(readers(await connect(setting.scope, table), replay.count)).rate(setting.meter)];
    },
  };
}

/** Through what users call: the official driver and the command line. */
export const interfaceRows = (shape = USUAL_SHAPE): Row[] => [
  insertRow('driver-insert', 'Single inserts through the driver', connectDriver, shape),
  readRow('driver-read', 'Point reads through the driver', connectDriver, shape),
  replayRow('driver-replay', 'Replay through the driver', driverStream, { shape }),
  replayRow('pipe-replay', 'Replay as lines in a pipe', pipedStream, { shape }),
];

export function shapeRows(shape: Shape): Row[] {
  const rows = [
    insertRow('insert', 'Single inserts', connectMany, shape),
    readRow('read', 'Point reads', connectMany, shape),
    replayRow('replay', 'Replay', bareStream('plain'), { shape }),
    ...interfaceRows(shape),
  ];
  return rows.map((row) => ({
    ...row,
    name: `${row.name}-${shape.name}`,
    figures: row.figures.map((figure) => ({ ...figure, label: `${figure.label}, ${shape.label}` })),
  }));
}
