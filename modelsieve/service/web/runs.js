// Jobs and batches. The page calls both a run, and lists, watches, cancels and deletes them alike.

import { Unreachable, call, route } from "./api.js";
import { termLabel } from "./forms/terms.js";
import { NO_TABLE, kindOf, tableOf } from "./kinds.js";
import { briefLabelOf, forms, settingsOf } from "./schema.js";
import { count, duration, grouped, textOf } from "./words.js";

const POLL_MILLISECONDS = 700;
const MOST_NAMED = 3;

const isBatch = (run) => "counts" in run;
export const isOpen = ({ status }) => status === "queued" || status === "running";
export const routeOf = (run, ...steps) =>
  route(isBatch(run) ? "batches" : "jobs", run.id, ...steps);
export const placeOf = (run) => (isBatch(run) ? { batch: run.id } : { job: run.id });
export const cancel = (run) => call(routeOf(run, "cancel"), { method: "POST" });

/** What was asked for, with no default filled in. Only the filled spec is left of an older job. */
export function requestOf(run) {
  const { spec, ...repeat } = isBatch(run)
    ? (run.request ?? {})
    : { spec: run.request ?? run.spec };
  return { spec, repeat };
}

/** A batch of assorted specs has no one kind or table. */
export const kindOfRun = (run) => requestOf(run).spec && kindOf(requestOf(run).spec);
export const tableOfRun = (run) => (isBatch(run) ? (run.dataset ?? NO_TABLE) : tableOf(run.spec));

/** `{title, settings}`, by which a run is told from the others on its table. */
export function describeRun(run) {
  const [kind, { spec, repeat }] = [kindOfRun(run), requestOf(run)];
  if (!kind) return { title: `Batch of ${count(run.progress.total, "job")}`, settings: "" };
  const given = settingsOf(kind.schema, spec).filter(([field]) => !field["x-id-of"]);
  const subject = given.find(([field]) => field === kind.schema.properties.response);
  const varied = Object.keys(repeat.each ?? {}).map(
    (name) => kind.schema.properties[name]?.title ?? name,
  );
  const response = subject ? termLabel(subject[1]) : spec.formula?.split("~")[0].trim();
  const title = [
    kind.title + (response ? `: ${response}` : ""),
    repeat.by && `by ${repeat.by}`,
    varied.length && `for each ${varied.join(" and ").toLowerCase()}`,
    run.batch && `(${labelsOf(run)})`,
  ];
  const settings = run.batch ? [] : given.filter((setting) => setting !== subject);
  return { title: title.filter(Boolean).join(" "), settings: settings.map(worded).join(" · ") };
}

export const labelsOf = ({ labels }) =>
  Object.entries(labels)
    .map(([name, value]) => `${name} ${value === null ? "missing" : textOf(value)}`)
    .join(", ") || "in a batch";

function worded([field, value]) {
  const word = (item) => {
    if (typeof item === "boolean") return item ? "yes" : "no";
    if (Array.isArray(item)) return `(${item.map(word).join(", ")})`;
    if (field["x-columns"]) return termLabel(item);
    return typeof item === "string" && !field["x-values-of"]
      ? briefLabelOf(field, item)
      : textOf(item);
  };
  const [form] = forms(field);
  const items = form.additionalProperties ? Object.keys(value) : [value].flat();
  const isLong = items.length > MOST_NAMED || (form.items && forms(form.items)[0].properties);
  if (isLong) return `${field.title} (${grouped(items.length)})`;
  return `${field.title}: ${items.map(word).join(", ") || "none"}`;
}

export const shareDone = ({ progress }) => progress.done / progress.total || 0;

/** Its status, with the time that it has taken so far. */
export function statusOf(run) {
  const start = Date.parse(run.started_at ?? run.created_at);
  const took = duration(((Date.parse(run.finished_at) || Date.now()) - start) / 1000);
  const share = Math.floor(100 * shareDone(run));
  return {
    queued: `Waiting for ${took}`,
    running: `Running for ${took}${share ? `, ${share}%` : ""}`,
    succeeded: run.counts?.failed
      ? `Done, but ${grouped(run.counts.failed)} failed`
      : `Done in ${took}`,
    failed: "Failed",
    cancelled: "Cancelled",
  }[run.status];
}

/** The run once it has ended. `seen` gets each of its states, or null while the service is away. */
export async function ended(run, signal, seen = () => {}) {
  while (isOpen(run)) {
    // Browsers allow few connections, so waiting is done here and not by the service.
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    try {
      seen((run = await call(routeOf(run), { signal })));
    } catch (failure) {
      // A job outlives a restart of the service.
      if (!(failure instanceof Unreachable)) throw failure;
      seen(null);
    }
  }
  return run;
}
