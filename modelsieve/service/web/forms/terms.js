// Terms: a column's name, an object such as `{log: "wage"}`, or `{interact: [term, ...]}`.

export const keyOf = (term) => JSON.stringify(term);

export const same = (a, b) => keyOf(a) === keyOf(b);

export const partsOf = (term) => term.interact ?? [term];

const isText = (item) => typeof item === "string";

/** The columns that a term reads. A time to an event ends with its status. */
export function columnsOf(term) {
  if (term.duration) return [term.duration, term.start, term.status].filter(isText);
  return partsOf(term).map((part) => (isText(part) ? part : Object.values(part).find(isText)));
}

export function termLabel(term) {
  if (typeof term !== "object") return String(term);
  if (term.interact) return term.interact.map(termLabel).join(" × ");
  if (term.duration)
    return `${term.duration} with ${term.status}${term.start ? ` from ${term.start}` : ""}`;
  if ("power" in term) return `${term.power}^${term.degree ?? 2}`;
  if ("calendar" in term) return `${term.part ?? "weekday"}(${term.calendar})`;
  if ("factor" in term)
    return `${term.factor} (categories${term.baseline == null ? "" : `, against ${term.baseline}`})`;
  const [column] = columnsOf(term);
  const form = Object.keys(term).find((key) => term[key] === column);
  return `${form}(${column}${term.df && term.df !== 4 ? `, ${term.df}` : ""})`;
}

/** A column is either itself or categories with one baseline, so those forms share a place. */
const placeOf = (term) => (isText(term) ? term : term.factor);

/** The terms with some more, each of which takes its rival's place, inside interactions too. */
export function withTerms(terms, added) {
  const successors = new Map(added.map((term) => [placeOf(term), term]));
  successors.delete(undefined);
  const swap = (part) => successors.get(placeOf(part)) ?? part;
  return distinct(
    [...terms, ...added].map((term) =>
      term.interact ? { interact: term.interact.map(swap) } : swap(term),
    ),
  );
}

export const distinct = (terms) => [...new Map(terms.map((term) => [keyOf(term), term])).values()];
