// A list of runs, newest first, which keeps their status and time up to date.

import { call, remove, route } from "../api.js";
import { element, labelled } from "../dom.js";
import { actionButton, attempt, attemptIn, errorLine } from "../failures.js";
import { go, here, href, redraw } from "../navigation.js";
import {
  cancel,
  describeRun,
  ended,
  isOpen,
  placeOf,
  routeOf,
  statusOf,
  tableOfRun,
} from "../runs.js";
import { findTable } from "../tables.js";
import { moment } from "../words.js";
import { confirmDeletion } from "./confirm.js";

const AT_ONCE = 20;

/** The runs on a table's readings (`datasets`), the jobs of one `batch`, or with neither all. */
export function runList({ datasets, batch }, signal, empty) {
  const [list, error] = [element("ol.runs"), errorLine()];
  const sources = batch
    ? [pages("jobs", { batch }, signal)]
    : (datasets ?? [undefined]).flatMap((dataset) => [
        pages("jobs", { dataset, batch: "none" }, signal),
        pages("batches", { dataset }, signal),
      ]);
  function origin(run) {
    if (!datasets) return !batch && run.dataset_name;
    return tableOfRun(run) !== datasets[0] && "On an earlier reading";
  }
  const none = element("p.hint", { hidden: true }, empty);
  const older = actionButton("Show older", showMore, error, "quiet");

  async function newest() {
    const heads = await Promise.all(sources.map((source) => source.peek()));
    const times = heads.map((run) => Date.parse(run?.created_at) || 0);
    return heads.some(Boolean) && sources[times.indexOf(Math.max(...times))];
  }

  async function showMore() {
    for (let n = 0, source; n < AT_ONCE && (source = await newest()); n++)
      list.append(runItem(source.take(), origin, error, signal));
    older.hidden = !(await newest());
    none.hidden = list.children.length > 0;
  }

  older.hidden = true;
  attemptIn(error, showMore);
  return element("div", list, none, older, error);
}

function pages(things, query, signal) {
  let page = { items: [] };
  return {
    async peek() {
      while (!page.items.length && page.next !== null)
        page = await call(route(things), {
          query: { ...query, cursor: page.next, limit: AT_ONCE },
          signal,
        });
      return page.items[0];
    },
    take: () => page.items.shift(),
  };
}

function runItem(first, origin, error, signal) {
  const { title, settings } = describeRun(first);
  const status = element("span.status");
  const isHere = [here().job, here().batch].includes(first.id);
  const opener = element(
    "a",
    { href: href(placeOf(first)), ariaCurrent: isHere ? "page" : undefined },
    element("strong", title),
    element(
      "span.settings",
      { title: settings },
      [origin(first), settings].filter(Boolean).join(" · "),
    ),
    element("span.when", status, element("time", moment(first.created_at))),
  );
  const stop = actionButton("Cancel", async () => show(await cancel(first)), error, "quiet");
  const drop = actionButton(
    "×",
    async () => (await deleteRun(first)) && item.remove(),
    error,
    "quiet",
  );
  const item = element(
    "li",
    opener,
    labelled(stop, `Cancel ${title}`),
    labelled(drop, `Delete ${title}`),
  );

  function show(run) {
    if (!run) return;
    status.textContent = statusOf(run);
    status.dataset.status = run.status;
    [stop.hidden, drop.hidden] = [!isOpen(run), isOpen(run)];
  }
  show(first);
  attempt(
    () => ended(first, signal, show),
    () => item.remove(),
  );
  return item;
}

/** Whether it was deleted. The page leaves a run that it was showing. */
export async function deleteRun(run) {
  const lost = element("p", "Its report, tables and model go with it.");
  if (!(await confirmDeletion(`Delete “${describeRun(run).title}”?`, lost))) return false;
  await remove(routeOf(run));
  if ([here().job, here().batch].includes(run.id)) {
    const table = await findTable(tableOfRun(run));
    go(table ? { table: table.id, ask: "" } : {}, { replace: true });
  } else if (run.batch && run.batch === here().batch) redraw();
  return true;
}
