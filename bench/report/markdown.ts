/** Three digits are more than a run can vouch for. */
export const formatValue = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 }).format;

export interface Column<Item> {
  title: string;
  isNumeric?: boolean;
  cell(item: Item): string;
}

/** Padded, so that it reads as well on a terminal as on a page. */
export function markdownTable<Item>(columns: Column<Item>[], items: Item[]): string {
  const padded = columns.map(({ title, isNumeric, cell }) => {
    const texts = items.map(cell);
    const width = Math.max(3, title.length, ...texts.map(({ length }) => length));
    const rule = (isNumeric ? ':' : '').padStart(width, '-');
    return [title, rule, ...texts].map((text) => (isNumeric ? text.padStart(width) : text.padEnd(width)));
  });
  const lineAt = (index: number) => `| ${padded.map((texts) => texts[index]).join(' | ')} |`;
  return Array.from({ length: items.length + 2 }, (_, index) => lineAt(index)).join('\n');
}
