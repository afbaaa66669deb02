/** The text of each part of a date, as a pattern's named groups found it. */
export type DateParts = Readonly<Record<string, string | undefined>>;

export const ZONE_PATTERN = String.raw`(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?(?::\d\d)?|[a-z]{1,5}`;

const ZONE = String.raw`(?: ?\(?(?<zone>${ZONE_PATTERN})\)?)?`;
const DAY_NAME = '(?:sun|mon|tue|wed|thu|fri|sat)';
const DAY = String.raw`(?<day>\d\d?)(?:st|nd|rd|th)?`;
const MONTH = String.raw`(?<month>\d\d?)`;
const MONTH_NAME = '(?<month>[a-z]+)';
const YEAR = String.raw`(?<year>\d{4})`;
const ANY_YEAR = String.raw`(?<year>\d{4}|\d\d)`;
const CLOCK =
  String.raw`(?:(?<hour>\d\d?)` +
  String.raw`(?:(?:[:.]|(?=\d\d))(?<minute>\d\d?)(?:(?:[:.]|(?=\d\d))(?<second>\d\d?)` +
  String.raw`(?:(?:\.|:(?=\d+ ?[ap]m))(?<fraction>\d+))?)?|(?= ?[ap]\.?m)|(?<=T\d\d))` +
  String.raw`(?: ?(?<half>[ap])\.?m\.?)?|(?<hourName>noon|midnight))`;

/** The ways of writing a day. Where two could read the same text, the first wins. */
const DATES = [
  String.raw`${YEAR}[-/](?<month>\d\d?|[a-z]+)[-/]${DAY}`,
  String.raw`(?<year>[+-]\d{4,6}|\d\d)-${MONTH}-(?<day>\d\d?)`,
  String.raw`${YEAR}:(?<month>\d\d):(?<day>\d\d)`,
  String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)`,
  String.raw`(?<isoYear>\d{4})-?W(?<isoWeek>\d\d)(?:-?(?<isoDay>[0-7]))?`,
  String.raw`${YEAR}-(?<month>\d\d)(?<firstDay>)`,
  String.raw`${MONTH}/${DAY}/(?<year>\d{1,4})`,
  `${DAY}[-.]${MONTH}[-.]${YEAR}`,
  // Unless the year is too large for a second, such a date could be a time of day.
  String.raw`(?=2[5-9]|3[01]|.*\.(?:6[1-9]|[7-9]\d)\b)${DAY}\.${MONTH}\.(?<year>\d\d)`,
  `${DAY}[-./]? ?${MONTH_NAME}[-.,/]? ?${ANY_YEAR}`,
  `${MONTH_NAME}[-.]? ?${DAY}(?:[-.,] ?| )${ANY_YEAR}`,
  `${MONTH_NAME}[- ]${YEAR}(?<firstDay>)`,
  `${YEAR}[- ]${MONTH_NAME}(?<firstDay>)`,
];

/** The ways of writing a date that are read without a format. */
const FORMS = [
  ...DATES.map((date) => `${date}(?:(?:T|,? )${CLOCK})?${ZONE}`),
  ...DATES.map((date) => `${CLOCK},? ${date}${ZONE}`),
  String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)${ZONE}`,
  // As in web servers' logs.
  `${DAY}/${MONTH_NAME}/${YEAR}:${CLOCK}${ZONE}`,
  // As `date`, C's `asctime` and git print them, with the year after the time.
  `${MONTH_NAME} ${DAY} ${CLOCK}${ZONE} ${YEAR}`,
  `${MONTH_NAME} ${DAY} ${CLOCK} ${YEAR}${ZONE}`,
].map((form) => new RegExp(`^${form}$`, 'i'));

const WEEKDAY = new RegExp(`^(${DAY_NAME})[a-z]*[.,]? | (${DAY_NAME})[a-z]*$`, 'i');
const HOURS_BY_NAME = new Map([
  ['midnight', '0'],
  ['noon', '12'],
]);
/** A year of one or two digits is the one from 1970 to 2069. */
const FIRST_SHORT_YEAR = 70;

const fullYear = (year: string): string =>
  year.length > 2 ? year : `${Number(year) + (Number(year) < FIRST_SHORT_YEAR ? 2000 : 1900)}`;

/** Finds the parts of a date that comes with no format. */
export function findFreely(text: string): DateParts | undefined {
  const tidy = text.trim().replace(/\s+/g, ' ');
  const [, leadingDay, trailingDay] = WEEKDAY.exec(tidy) ?? [];
  const bare = tidy.replace(WEEKDAY, '');
  for (const form of FORMS) {
    const parts = form.exec(bare)?.groups;
    if (!parts) continue;
    const { year, firstDay, day, hour, hourName = '' } = parts;
    return {
      ...parts,
      year: year && fullYear(year),
      day: firstDay === undefined ? day : '1',
      hour: hour ?? HOURS_BY_NAME.get(hourName.toLowerCase()),
      weekday: leadingDay ?? trailingDay,
    };
  }
  return undefined;
}
