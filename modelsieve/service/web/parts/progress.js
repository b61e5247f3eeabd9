// What a job's view and a batch's have in common: the title, the actions, and the wait.

import { element, heading, link } from "../dom.js";
import { actionButton, attemptIn, errorLine } from "../failures.js";
import { NO_TABLE } from "../kinds.js";
import { href } from "../navigation.js";
import {
  cancel,
  describeRun,
  ended,
  isOpen,
  kindOfRun,
  placeOf,
  shareDone,
  statusOf,
  tableOfRun,
} from "../runs.js";
import { findTable } from "../tables.js";
import { moment } from "../words.js";
import { deleteRun } from "./history.js";
import { workspace } from "./workspace.js";

/** `outcome(run, {actions, body, error})` fills the view once the run has ended. */
export async function runView(first, signal, outcome) {
  const id = tableOfRun(first);
  const [table, kind] = [await findTable(id), kindOfRun(first)];
  const [status, error] = [element("span.status"), errorLine()];
  const [actions, body] = [element("div.actions"), element("div.outcome")];
  const bar = element("progress", { ariaLabel: "Progress" });
  const waiting = element(
    "div.waiting",
    bar,
    actionButton("Cancel", () => cancel(first), error),
    element("p.hint", "It goes on if you leave, and stays in the history."),
  );

  function show(run) {
    status.textContent = run ? statusOf(run) : "The service does not answer. Trying again…";
    if (!run) return;
    status.dataset.status = run.status;
    waiting.hidden = !isOpen(run);
    if (shareDone(run)) bar.value = shareDone(run);
  }

  // A batch's job is changed through its batch.
  const batch = first.batch ?? placeOf(first).batch;
  const from = batch ? { fromBatch: batch } : { fromJob: first.id };
  const canRerun = kind && (table || (id === NO_TABLE && !kind.needsTable));
  const top = heading(
    describeRun(first).title,
    [
      status,
      ` · ${moment(first.created_at)}`,
      table && table.id !== id && " · On an earlier reading of the file",
      first.batch && [" · ", link("Its batch", href({ batch: first.batch }))],
    ],
    canRerun &&
      link("Change and run again", href({ table: table?.id ?? id, ask: kind.name, ...from }), "button"),
    actionButton("Delete", () => deleteRun(first), error),
  );
  show(first);
  attemptIn(error, async () => outcome(await ended(first, signal, show), { actions, body, error }));
  return workspace(
    { id, table, name: first.dataset_name },
    signal,
    top,
    waiting,
    actions,
    error,
    body,
  );
}
