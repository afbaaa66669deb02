import { formatValue } from './markdown.js';
import type { Report } from './report.js';

const WIDTH = 760;
const PLOT = { left: 310, right: 700, top: 44 };
const LABELS_RIGHT = 290;
const ROW_HEIGHT = 24;
const BAR_HEIGHT = 14;
const AXIS_HEIGHT = 28;
const GAP = 6;

/** Middle tones, because the page behind may be white or nearly black. Blue and orange suit colour-blind eyes too. */
const COLOURS = { ink: '#747d88', win: '#2f81f7', loss: '#db6d28' };

const TITLE = 'How many times better than PostgreSQL (log scale; left of 1x, PostgreSQL wins)';

const escapeXml = (text: string) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function element(name: string, attributes: Record<string, string | number>, text = ''): string {
  const written = Object.entries(attributes).map(([key, value]) => `${key}="${value}"`);
  return `<${name} ${written.join(' ')}>${escapeXml(text)}</${name}>`;
}

/** A bar for each ratio to PostgreSQL, drawn from 1, so that half as fast is as long as twice as fast. */
export function drawChart({ lines }: Report): string {
  const bars = lines.flatMap(({ label, results: { postgres } }) =>
    postgres?.status === 'measured' && postgres.ratio !== undefined ? { label, ratio: postgres.ratio } : [],
  );
  if (bars.length === 0) throw new Error('the run has no ratio to PostgreSQL');

  const powers = bars.map(({ ratio }) => Math.log10(ratio));
  const lowest = Math.floor(Math.min(-1, ...powers));
  const highest = Math.ceil(Math.max(1, ...powers));
  const xOf = (ratio: number) =>
    Math.round(PLOT.left + ((Math.log10(ratio) - lowest) / (highest - lowest)) * (PLOT.right - PLOT.left));
  const bottom = PLOT.top + bars.length * ROW_HEIGHT;
  const height = bottom + AXIS_HEIGHT;

  const grid = Array.from({ length: highest - lowest + 1 }, (_, index) => 10 ** (lowest + index)).flatMap((ratio) => [
    element('rect', {
      x: xOf(ratio),
      y: PLOT.top,
      width: 1,
      height: bottom - PLOT.top,
      opacity: ratio === 1 ? 1 : 0.25,
    }),
    element('text', { x: xOf(ratio), y: bottom + 18, 'text-anchor': 'middle' }, `${formatValue(ratio)}x`),
  ]);
  const rows = bars.flatMap(({ label, ratio }, index) => {
    const top = PLOT.top + index * ROW_HEIGHT + (ROW_HEIGHT - BAR_HEIGHT) / 2;
    const y = top + BAR_HEIGHT - 2;
    const [start, end] = [xOf(Math.min(ratio, 1)), xOf(Math.max(ratio, 1))];
    const fill = ratio < 1 ? COLOURS.loss : COLOURS.win;
    return [
      element('text', { x: LABELS_RIGHT, y, 'text-anchor': 'end' }, label),
      element('rect', { x: start, y: top, width: Math.max(1, end - start), height: BAR_HEIGHT, fill }),
      element('text', { x: end + GAP, y, fill, 'font-weight': 'bold' }, `${formatValue(ratio)}x`),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${COLOURS.ink}">`,
    `<title>${TITLE}</title>`,
    element('text', { x: WIDTH / 2, y: PLOT.top / 2, 'text-anchor': 'middle', 'font-size': 15 }, TITLE),
    ...grid,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
