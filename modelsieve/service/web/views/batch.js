// A batch: the wait, then what to keep in mind, its jobs side by side, their tables and reports.

import { call, download, everything, route } from "../api.js";
import { element, fill, fold, link } from "../dom.js";
import { actionButton, attemptIn } from "../failures.js";
import { choice } from "../forms/inputs.js";
import { kindOf } from "../kinds.js";
import { href } from "../navigation.js";
import { comparison } from "../parts/comparison.js";
import { gridOf } from "../parts/grid.js";
import { runList } from "../parts/history.js";
import { runView } from "../parts/progress.js";
import { labelsOf, routeOf } from "../runs.js";
import { wordsIn } from "../schema.js";
import { count, grouped, prose, spelledOut } from "../words.js";

const MOST_ROWS = 10_000;
const REMARKS_IN_VIEW = 6;
const MOST_REMARKS = 500;
const MOST_NAMED = 5;

export async function batchView({ batch: id }, signal) {
  const first = await call(route("batches", id), { signal });
  return runView(first, signal, async (batch, { body, error }) => {
    // The batch's own counts are those of its end, and jobs may have been deleted since.
    const jobs = (await everything(route("jobs"), { batch: id })).reverse();
    const tables = [...new Set(jobs.flatMap((job) => job.tables))];
    const compared = element("section.comparison");
    fill(
      body,
      element("p.summary", tally(jobs, batch.progress.total)),
      remarks(jobs, "Failed", ({ error }) => (error ? [error.cause ?? error.detail] : [])),
      remarks(jobs, "Keep in mind", ({ warnings }) => warnings),
      compared,
      element("h2", "Each job's report"),
      element("div.members", runList({ batch: id }, signal, "Its jobs were deleted.")),
      tables.length && stackedTables(batch, tables, error, signal),
    );
    fill(compared, await comparison(jobs, tables, (name) => stacked(batch, name, signal)));
  });
}

function tally(jobs, size) {
  const counts = [...Map.groupBy(jobs, ({ status }) => status)]
    .sort(([a], [b]) => b.localeCompare(a))
    .map(([status, some]) => `${grouped(some.length)} ${status}`);
  const deleted = size > jobs.length ? [`${grouped(size - jobs.length)} deleted`] : [];
  return `${count(size, "job")}: ${[...counts, ...deleted].join(", ")}.`;
}

/** Each thing that is `said` of a job, once, after the jobs that it is said of. */
function remarks(jobs, title, said) {
  const pairs = jobs.flatMap((job) => said(job).map((text) => ({ job, text })));
  if (!pairs.length) return null;
  const item = ([text, some]) => {
    const links = some
      .slice(0, MOST_NAMED)
      .map(({ job }, at) => [at && "; ", link(labelsOf(job), href({ job: job.id }))]);
    const others = some.length > MOST_NAMED && ` and ${count(some.length - MOST_NAMED, "other")}`;
    const who = some.length === jobs.length ? "Every job" : [links, others];
    return element("li", who, ": ", prose(text, wordsIn(kindOf(some[0].job.spec).schema)));
  };
  const texts = [...Map.groupBy(pairs, ({ text }) => text)];
  const list = (from, to) => element("ul.notes", texts.slice(from, to).map(item));
  const rest = texts.length - REMARKS_IN_VIEW;
  return [
    element("h2", title),
    list(0, REMARKS_IN_VIEW),
    rest > 0 && fold(`${grouped(rest)} more`, list(REMARKS_IN_VIEW, MOST_REMARKS)),
  ];
}

/** `{rows, headings, isCut}` of one table of all the jobs. */
async function stacked(batch, name, signal) {
  const [{ rows }, { headings }] = await Promise.all([
    call(routeOf(batch, "tables", `${name}.json`), { query: { limit: MOST_ROWS }, signal }),
    call(routeOf(batch, "headings", name), { signal }),
  ]);
  return { rows, headings: new Map(Object.entries(headings)), isCut: rows.length === MOST_ROWS };
}

function stackedTables(batch, tables, error, signal) {
  const name = choice(tables, undefined, { text: spelledOut });
  const shown = element("div");
  const path = (format) => routeOf(batch, "tables", `${name.get()}.${format}`);

  async function show() {
    const asked = name.get();
    fill(shown, element("p.hint", "Stacking the tables…"));
    const { rows, headings, isCut } = await stacked(batch, asked, signal);
    const names = Object.keys(rows[0] ?? {}).filter((key) => key !== "job");
    const columns = names.map((key) => ({ name: key, heading: headings.get(key) }));
    const table = await gridOf(rows, columns);
    const note = `These are the first ${grouped(MOST_ROWS)} rows. The saved file has all.`;
    if (asked === name.get()) fill(shown, table, isCut && element("p.hint", note));
  }
  name.node.oninput = () => attemptIn(error, show);
  attemptIn(error, show);

  const saver = (text, format) =>
    actionButton(text, () => download(path(format), `${name.get()}.${format}`), error);
  const chooser = element("label.inline", "Table", name.node);
  return [
    element("h2", "All jobs' tables, stacked"),
    element(
      "div.actions",
      chooser,
      saver("Save as CSV", "csv"),
      saver("Save as Parquet", "parquet"),
    ),
    shown,
  ];
}
