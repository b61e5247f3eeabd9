// The effects that a batch's jobs found, side by side: as a chart, and as a table.

import { element } from "../dom.js";
import { labelsOf } from "../runs.js";
import { count, rounded } from "../words.js";
import { forest } from "./forest.js";
import { gridOf } from "./grid.js";

// Terms that a search was told to keep are the ones to compare, and every job has them.
const TABLES = ["kept", "coefficients"];
const MOST_PANELS = 24;
const MOST_LINES = 60;

/** Nothing if the jobs estimate no effects. `stacked(name)` gives one of their `tables`. */
export async function comparison(jobs, tables, stacked) {
  const name = TABLES.find((table) => tables.includes(table));
  if (!name) return null;
  const { rows, headings, isCut } = await stacked(name);
  const slopes = rows.filter((row) => row.name !== "intercept" && row.estimate != null);
  if (!slopes.length) return null;

  const isRatio = headings.has("ratio") && slopes.every((row) => row.ratio != null);
  const write = (value) => (value == null ? "?" : rounded(isRatio ? Math.exp(value) : value, 3));
  const read = new Set(rows.map((row) => row.job));
  const done = jobs.filter((job) => (isCut ? read.has(job.id) : job.status === "succeeded"));
  // A table's own columns have headings, and a column of groups that is called `class` has none.
  const termOf = (row) => (headings.has("class") && row.class ? `${row.name} (${row.class})` : row.name);
  const effects = [...Map.groupBy(slopes, termOf)].map(([title, own]) => {
    const byJob = new Map(own.map((row) => [row.job, row]));
    return { title, found: done.map(({ id }) => byJob.get(id)) };
  });
  const labels = done.map(labelsOf);
  const worded = (row) =>
    row && `${write(row.estimate)} (${write(row.lower)} to ${write(row.upper)})`;

  const panels = effects.slice(0, MOST_PANELS).map(({ title, found }) => {
    const lines = found.slice(0, MOST_LINES).map((row, at) => ({
      label: labels[at],
      text: worded(row),
      estimate: row?.estimate,
      lower: row?.lower,
      upper: row?.upper,
    }));
    return forest(title, lines, write);
  });
  const cuts = [
    effects.length > MOST_PANELS && `The chart has the first ${count(MOST_PANELS, "effect")}.`,
    done.length > MOST_LINES && `It has the first ${count(MOST_LINES, "job")}.`,
    isCut && "The later jobs are only in the saved tables.",
  ];
  const measure = headings.get(isRatio ? "ratio" : "estimate");
  const table = await gridOf(
    effects.map(({ title, found }) => [title, ...found.map(worded)]),
    ["Term", ...labels].map((heading, at) => ({ name: at, heading })),
  );
  return [
    element("h2", "Side by side"),
    element(
      "p.about",
      `${measure}, with its interval. The dashed line is no effect. Intervals that do not overlap ` +
        "differ, and ones that overlap may too.",
    ),
    element("div.forests", panels),
    element("p.hint", cuts.filter(Boolean).join(" ")),
    table,
  ];
}
