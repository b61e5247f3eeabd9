// Numbers as people type them. What could mean two things is refused, never guessed.

export class Mistake extends Error {}

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const COMMA_GROUPS = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const POINT_GROUPS = /^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$/;
const DECIMAL_COMMA = /^[+-]?\d*,\d+(e[+-]?\d+)?$/i;
const SPACED_GROUPS = /^[+-]?\d{1,3}([ '’_]\d{3})+([.,]\d*)?$/;

const normalised = (text) => text.normalize("NFKC").replaceAll("−", "-").trim();

/** `range` is the number's JSON Schema, which may rule out one of two readings. */
export function parseNumber(typed, range = {}) {
  const text = normalised(typed);
  if (text.endsWith("%")) return Number((parseNumber(text.slice(0, -1)) / 100).toPrecision(15));
  const all = readings(SPACED_GROUPS.test(text) ? text.replace(/[ '’_]/g, "") : text, range);
  if (!all.length) throw new Mistake(`“${text}” is not a number.`);
  const fitting = all.filter((reading) => fits(Number(reading), range));
  if (fitting.length > 1) {
    const [first, second] = fitting.map(Number);
    throw new Mistake(`“${text}” could mean ${first} or ${second}. Write one of those.`);
  }
  const reading = fitting[0] ?? all[0];
  if (range["x-percent"] && !fitting.length && fits(reading / 100, range))
    return parseNumber(`${reading}%`);
  const isLong = /^-?[1-9]\d*$/.test(reading) && !Number.isSafeInteger(Number(reading));
  return isLong ? JSON.rawJSON(reading) : Number(reading);
}

/** A number of a column. A percentage is read as the column's own cells were. */
export function parseCell(typed, { unit }) {
  const text = normalised(typed);
  if (unit) return parseNumber(text.replace(unit, ""));
  if (!text.endsWith("%")) return parseNumber(text);
  const [whole, share] = [parseNumber(text.slice(0, -1)), parseNumber(text)];
  throw new Mistake(`“${text}” could mean ${whole} or ${share}. Write it as the column does.`);
}

function readings(text, range) {
  const isPlain = PLAIN.test(text);
  const hasCommaGroups = COMMA_GROUPS.test(text);
  const found = [
    isPlain && text,
    hasCommaGroups && text.replaceAll(",", ""),
    // 1.500 is one and a half wherever fractions are allowed.
    POINT_GROUPS.test(text) &&
      (!isPlain || range.type === "integer") &&
      text.replaceAll(".", "").replace(",", "."),
    // Nobody writes twenty as 20,000, and no count has a decimal comma.
    DECIMAL_COMMA.test(text) &&
      !(hasCommaGroups && (text.endsWith(",000") || range.type === "integer")) &&
      text.replace(",", "."),
  ];
  return found.filter((reading) => reading && Number.isFinite(Number(reading)));
}

const fits = (value, range) =>
  (range.type !== "integer" || Number.isInteger(value)) &&
  !(value < range.minimum || value <= range.exclusiveMinimum) &&
  !(value > range.maximum || value >= range.exclusiveMaximum);

/** Numbers parted by semicolons, or else by commas or spaces. */
export function parseNumbers(typed, range) {
  const text = normalised(typed).replace(/^\[(.*)\]$/, "$1");
  const parts = text.includes(";") ? text.split(";") : commaParts(text);
  return parts.filter((part) => part.trim()).map((part) => parseNumber(part, range));
}

function commaParts(text) {
  const words = text.split(/\s*,\s+|\s+,?|,$/).filter(Boolean);
  return words.flatMap((word) => {
    // Between spaced commas, 1,000 is one number.
    if (words.length > 1 && COMMA_GROUPS.test(word)) return [word];
    if (!COMMA_GROUPS.test(word) && !DECIMAL_COMMA.test(word)) return word.split(",");
    throw new Mistake(
      `“${word}” could be one number or several. Put a space after each comma that parts ` +
        "numbers, or part them with semicolons.",
    );
  });
}
