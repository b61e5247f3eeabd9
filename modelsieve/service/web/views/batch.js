// A batch: the wait, then its failures, its stacked tables and its jobs.

import { call, download, route } from "../api.js";
import { element, fill, link } from "../dom.js";
import { actionButton, attemptIn } from "../failures.js";
import { choice } from "../forms/inputs.js";
import { href } from "../navigation.js";
import { gridOf } from "../parts/grid.js";
import { runList } from "../parts/history.js";
import { runView } from "../parts/progress.js";
import { labelsOf, routeOf } from "../runs.js";
import { count, grouped, prose, spelledOut } from "../words.js";

const MOST_ROWS = 10_000;

export async function batchView({ batch: id }, signal) {
  return runView(await call(route("batches", id), { signal }), signal, (batch, { body, error }) => {
    const counts = Object.entries(batch.counts).map(([status, n]) => `${grouped(n)} ${status}`);
    fill(
      body,
      element("p.summary", `${count(batch.progress.total, "job")}: ${counts.join(", ")}.`),
      batch.failures.length && element("ul.notes", batch.failures.map(failureItem)),
      batch.tables.length && stackedTables(batch, error, signal),
      element("h2", "Each job's report"),
      element("div.members", runList({ batch: id }, signal, "Its jobs were deleted.")),
    );
  });
}

const failureItem = (failure) =>
  element(
    "li",
    link(labelsOf(failure), href({ job: failure.job })),
    ": ",
    prose(failure.error.detail),
  );

function stackedTables(batch, error, signal) {
  const name = choice(batch.tables, undefined, { text: spelledOut });
  const shown = element("div");
  const path = (format) => routeOf(batch, "tables", `${name.get()}.${format}`);

  async function show() {
    const asked = name.get();
    fill(shown, element("p.hint", "Stacking the tables…"));
    const { rows } = await call(path("json"), { query: { limit: MOST_ROWS }, signal });
    const { headings } = await call(routeOf(batch, "headings", asked), { signal });
    const names = Object.keys(rows[0] ?? {}).filter((key) => key !== "job");
    const table = await gridOf(rows, names, new Map(Object.entries(headings)));
    const isCut = rows.length === MOST_ROWS;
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
