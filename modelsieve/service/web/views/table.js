// A table: how it was read, its rows, and the ways to make another from it.

import { call, everything, remove, route } from "../api.js";
import { element, fill, heading, link } from "../dom.js";
import { dropDraft } from "../drafts.js";
import { actionButton, errorLine } from "../failures.js";
import { flag } from "../forms/inputs.js";
import { simpleForm } from "../forms/submission.js";
import { go, href } from "../navigation.js";
import { confirmDeletion } from "../parts/confirm.js";
import { formulaForm, mergingForm } from "../parts/deriving.js";
import { grid } from "../parts/grid.js";
import { downloadPanel, renamingForm } from "../parts/keeping.js";
import { rereadingForm } from "../parts/reading.js";
import { workspace } from "../parts/workspace.js";
import { routeOf } from "../runs.js";
import { bodyForms, querySchema, wordsIn } from "../schema.js";
import { allTables, getTable, isExample, readingsOf } from "../tables.js";
import { sources } from "../uploads.js";
import { count, grouped, prose, size } from "../words.js";

export async function tableView({ table: id, tool }, signal) {
  const table = await getTable(id);
  const columns = table.columns.map(({ name, type, n_missing: missing }) => ({
    name,
    type,
    note: missing ? `${type}, ${grouped(missing)} missing` : type,
  }));
  const rowsAt = async (offset, limit) =>
    (await call(route("datasets", id, "rows"), { query: { offset, limit }, signal })).rows;
  const wordsFor = wordsIn(querySchema("/v1/datasets"));
  const notes = table.notes.map((note) => element("li", prose(note, wordsFor)));
  return workspace(
    { id, table },
    signal,
    heading(
      table.name,
      size(table),
      link("Ask a question", href({ table: id, ask: "" }), "button.primary"),
    ),
    notes.length && element("ul.notes", notes),
    tools(table, tool, signal),
    await grid(columns, table.n_rows, rowsAt),
  );
}

/** `wanted` names the tool that starts open. */
function tools(table, wanted, signal) {
  const [panel, error] = [element("section.tool"), errorLine()];
  const isOwn = !isExample(table.id);
  const forms = {
    Filter: () => derivedForm(table, "filter", { where: [{}] }, signal),
    "New column": () => formulaForm(table, signal),
    "Merge labels": () => mergingForm(table, signal),
    Reshape: () => derivedForm(table, "reshape", {}, signal),
    Join: () => derivedForm(table, "join", {}, signal),
    ...(table.upload && { "Read differently": () => rereadingForm(table, signal) }),
    Download: () => downloadPanel(table),
    ...(isOwn && { Rename: () => renamingForm(table, signal) }),
  };
  const openers = Object.entries(forms).map(([text, make]) => {
    async function toggle() {
      const opens = opener.ariaExpanded === "false";
      fill(panel, opens && (await make()));
      for (const other of openers) other.ariaExpanded = other === opener && opens;
      panel.querySelector("select, input")?.focus({ preventScroll: true });
    }
    const opener = actionButton(text, toggle, error);
    opener.ariaExpanded = false;
    if (text.toLowerCase() === wanted) opener.click();
    return opener;
  });
  const deleter =
    isOwn && actionButton("Delete table", () => deleteTable(table), error, "plain.last");
  return [element("div.actions", openers, deleter), error, panel];
}

async function derivedForm(table, action, start, signal) {
  const [schema] = bodyForms(`/v1/datasets/{dataset_id}/${action}`);
  const others = schema.properties.dataset ? await allTables() : [];
  const stored = { dataset: others.filter(({ id }) => id !== table.id) };
  const send = async (json) =>
    go({ table: (await call(route("datasets", table.id, action), { json, signal })).id });
  const context = { table, columns: table.columns, stored };
  return [
    element("p.about", `${schema.description} This table stays as it is.`),
    simpleForm(schema, start, context, "Make the new table", send).node,
  ];
}

async function deleteTable(table) {
  const { id, name } = table;
  const lists = readingsOf(table).flatMap((dataset) => [
    everything(route("jobs"), { dataset, batch: "none" }),
    everything(route("batches"), { dataset }),
  ]);
  const runs = (await Promise.all(lists)).flat();
  const withRuns = flag(`Delete its ${count(runs.length, "run")} too`, true);
  if (!(await confirmDeletion(`Delete ${name}?`, runs.length && element("p", withRuns.node))))
    return;
  for (const run of withRuns.get() ? runs : []) await remove(routeOf(run));
  await remove(route("datasets", id));
  sources.delete(id);
  dropDraft(id);
  go({}, { replace: true });
}
