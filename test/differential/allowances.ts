import { compareValues } from '../../src/engine/base/bson/compare.js';
import { Doc } from '../../src/engine/base/bson/document.js';
import { isNumeric, toNumber } from '../../src/engine/base/bson/numbers.js';
import { Decimal, Double } from '../../src/engine/base/bson/value.js';
import { show, showInput, sortedFields, toDoc } from './answers.js';

/** Whether the answers have one shape, and each pair of values in them is the same or passes the test. */
function alike(ours, theirs, close) {
  if (ours === undefined || theirs === undefined) return false;
  if (show(ours) === show(theirs) || close(ours, theirs)) return true;
  const parts = (value) => (value instanceof Doc ? value.fields : value);
  const [left, right] = [parts(ours), parts(theirs)];
  return (
    Array.isArray(left) &&
    Array.isArray(right) &&
    left.length === right.length &&
    left.every((part, at) => alike(part, right[at], close))
  );
}

const allSorted = (value) =>
  Array.isArray(value)
    ? value.map(allSorted)
    : value instanceof Doc
      ? sortedFields(Doc.of(value.fields.map(([name, field]) => [name, allSorted(field)])))
      : value;

function edited(value, [part, ...rest]: string[], edit) {
  if (part === undefined) return edit(value);
  if (value instanceof Doc) return value.with(part, edited(value.get(part), rest, edit));
  return Object.assign([...value], { [part]: edited(value[part], rest, edit) });
}

/** What a consumer of the event makes of the document. */
function replayed(before: Doc, description: Doc) {
  const edits = [
    ...description
      .get('truncatedArrays')
      .map((cut) => [cut.get('field'), (array) => array.slice(0, cut.get('newSize'))]),
    ...description.get('removedFields').map((path) => [path, () => undefined]),
    ...description.get('updatedFields').fields.map(([path, value]) => [path, () => value]),
  ];
  return edits.reduce((doc, [path, edit]) => edited(doc, path.split('.'), edit), before);
}

function describesTheSameChange({ kind, command, given, ours, theirs }) {
  if (kind !== 'update' || !ours.documents?.[1] || !theirs.documents?.[1]) return false;
  const [[after, event], [theirAfter, theirEvent]] = [ours.documents, theirs.documents];
  const description = event.get('updateDescription');
  const mayReplace = Array.isArray(command.u);
  if (!mayReplace && event.get('operationType') !== theirEvent.get('operationType')) return false;
  return (
    show(description ? replayed(toDoc(given[0]), description) : after) === show(theirAfter) &&
    show(after) === show(theirAfter)
  );
}

function differInLastDigits(ours, theirs) {
  if (![Double, Decimal].some((type) => ours instanceof type && theirs instanceof type)) return false;
  const [left, right] = [ours, theirs].map(toNumber);
  return left === right || Math.abs(left - right) <= 1e-15 * Math.abs(right);
}

function differByRounding(ours, theirs) {
  if (!(ours instanceof Double && theirs instanceof Double)) return false;
  return Math.abs(ours.value - theirs.value) <= 1e-9 * Math.abs(theirs.value) + 1e-12;
}

const computes = (stage) => !stage.$match && !stage.$sort;

const areEqualNumbers = (ours, theirs) => isNumeric(ours) && isNumeric(theirs) && compareValues(ours, theirs) === 0;
const areBothNaN = (ours, theirs) => areEqualNumbers(ours, theirs) && Number.isNaN(toNumber(ours));
const isLostDecimal = (ours, theirs) =>
  ours instanceof Decimal && Math.abs(toNumber(ours)) >= 1e34 && show(theirs) === "dec('NaN')";

/** Covers a case that uses one of the operators, and whose answers differ only in values that pass the test. */
const inValuesOf =
  (operators: RegExp, close) =>
  ({ command, ours, theirs }) =>
    operators.test(showInput(command)) && alike(ours.documents, theirs.documents, close);

/** An update's event is left out, because a new order of fields makes it a replacement. */
function differInOrderOfFields({ kind, ours, theirs }) {
  const sorted = ({ documents }) => show(documents.slice(0, kind === 'update' ? 1 : undefined).map(allSorted));
  return ours.documents && theirs.documents && sorted(ours) === sorted(theirs);
}

function setsARemovedField(each) {
  const stages = each.command.pipeline ?? each.command.u;
  const reshapesTwice = Array.isArray(stages) && stages.filter(computes).length > 1;
  return (reshapesTwice || /\$(un)?setField/.test(showInput(each.command))) && differInOrderOfFields(each);
}

function reportsNoChange({
  kind,
  given,
  ours: { documents: [after, event] = [] },
  theirs: { documents: [theirAfter] = [] },
}) {
  if (kind !== 'update' || event !== null || !theirAfter || !given[0]) return false;
  return show(after) === show(theirAfter) && show(after) === showInput(given[0]);
}

const drops = (stage) => stage.$match || stage.$limit || stage.$skip;

function failsNeedlessly({ command, ours, theirs }) {
  const { pipeline = [] } = command;
  const matchesNothing =
    Array.isArray(command.u) && Object.keys(command.q).length > 1 && theirs.documents?.[1] === null;
  const isDroppedLater = pipeline.some((stage, at) => drops(stage) && pipeline.slice(0, at).some(computes));
  return (
    'code' in ours &&
    'documents' in theirs &&
    (matchesNothing || isDroppedLater || /\$(and|or): \[.*\$literal/.test(showInput(command)))
  );
}

/** The differences that the manual states. Each quotes docs/reference/compatibility.md, and a test checks the quotation. */
export const ALLOWANCES = Object.entries({
  'An update event may describe the same change by other paths': describesTheSameChange,
  'An update that changes no byte makes no event': reportsNoChange,
  'The fields that an upsert takes from its filter come in the order of their names': (each) =>
    each.command.upsert && differInOrderOfFields(each),
  'A field that is removed and then set again goes last': setsARemovedField,
  'Mathematical functions can differ in the last digit': ({ kind, ours, theirs }) =>
    kind === 'mathematics' &&
    alike(
      ours.documents,
      theirs.documents,
      (left, right) => differInLastDigits(left, right) || areBothNaN(left, right),
    ),
  'Scores and distances can differ in the last digits': inValuesOf(/\$(geoNear|meta)/, differByRounding),
  'Sums of doubles can differ in the last digit': inValuesOf(/\$(sum|avg)\b/, differInLastDigits),
  'Of equal numbers of different types, `$min` and `$max` keep the first': inValuesOf(
    /\$(min|max): \[/,
    areEqualNumbers,
  ),
  'Rounding a huge or infinite decimal gives that decimal': inValuesOf(/\$(ceil|floor)/, isLostDecimal),
  'Calendar operators work within 270,000 years of 1970': ({ ours }) => ours.message?.includes('270,000 years'),
  '`$replaceAll` of an empty string keeps characters whole': ({ command, theirs }) =>
    showInput(command).includes('$replaceAll') && /UTF-8 error|\ufffd/.test(theirs.message ?? show(theirs.documents)),
  'A difference of dates that overflows is an error': ({ command, ours, theirs }) =>
    ours.message === 'date overflow' && 'documents' in theirs && /\$subtract: .*\$subtract: /.test(showInput(command)),
  'A stream takes every filter that a query takes': ({ kind, theirs }) =>
    kind === 'stream' && /^Failed to optimize.*unknown (top level )?operator/.test(theirs.message),
  'A request with several mistakes, or one that has several codes, may be refused with another code': ({
    ours,
    theirs,
  }) => 'code' in ours && 'code' in theirs,
  'An expression can fail even though its value is not needed': failsNeedlessly,
}).map(([says, covers]) => ({ says, covers }));
