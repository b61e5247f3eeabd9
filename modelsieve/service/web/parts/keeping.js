// Saving a table as a file, and giving it another name.

import { call, download, route } from "../api.js";
import { element } from "../dom.js";
import { actionButton, errorLine } from "../failures.js";
import { simpleForm } from "../forms/submission.js";
import { redraw } from "../navigation.js";
import { bodyForms } from "../schema.js";

const FORMATS = { CSV: "csv", Excel: "xlsx", Parquet: "parquet" };

export function downloadPanel({ id, name }) {
  const error = errorLine();
  const stem = name.replace(/\.[a-z]\w{1,7}(?= |$)/gi, "");
  const savers = Object.entries(FORMATS).map(([text, ending]) => {
    const save = () => download(route("datasets", id, `table.${ending}`), `${stem}.${ending}`);
    return actionButton(text, save, error);
  });
  const about = "Save the whole table. Parquet also keeps its types and the order of its labels.";
  return [element("p.about", about), element("div.actions", savers), error];
}

export function renamingForm(table, signal) {
  const [schema] = bodyForms("/v1/datasets/{dataset_id}", "patch");
  async function send(json) {
    await call(route("datasets", table.id), { method: "PATCH", json, signal });
    redraw();
  }
  return simpleForm(schema, { name: table.name }, { table }, "Save the name", send).node;
}
