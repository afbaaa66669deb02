export const point = (longitude, latitude) => ({ type: 'Point', coordinates: [longitude, latitude] });

export const box = (west, south, east, north) => ({
  type: 'Polygon',
  coordinates: [
    [
      [west, south],
      [east, south],
      [east, north],
      [west, north],
      [west, south],
    ],
  ],
});

export const nearOf = (longitude, latitude, limits = {}) => ({
  $near: { $geometry: point(longitude, latitude), ...limits },
});

export const searchFor = ($search) => ({ $text: { $search } });

export const idsIn = async (cursor) => (await cursor.toArray()).map(({ _id }) => _id);

/** Rows of a hundred places, a hundredth of a degree apart, from 0° east and 40° north. Each has a word of its own. */
export async function loadPlaces(collection, count) {
  const place = (_, _id) => {
    const pair = [(_id % 100) / 100, 40 + Math.floor(_id / 100) / 100];
    return { _id, name: `${'old '.repeat(_id % 3)}tiles of lot${_id}`, at: point(...pair), pair };
  };
  await collection.createIndex({ pair: '2d' });
  await collection.insertMany(Array.from({ length: count }, place));
  await collection.createIndexes([{ key: { name: 'text' } }, { key: { at: '2dsphere' } }]);
}

export async function workOf(collection, { filter, ...options }) {
  return (await collection.find(filter, options).explain('executionStats')).executionStats;
}
