// Reading a table's file again: with other options, another sheet, or after it was corrected.

import { remove, route } from "../api.js";
import { element, fill } from "../dom.js";
import { moveDraft } from "../drafts.js";
import { simpleForm } from "../forms/submission.js";
import { go } from "../navigation.js";
import { querySchema } from "../schema.js";
import { nameFor, sources, upload } from "../uploads.js";
import { dropZone } from "./files.js";

/** The reader's options. With `sheets`, the sheet is chosen from a list. */
export function readingForm(options, read, sheets = []) {
  const { properties } = querySchema("/v1/datasets");
  if (sheets.length) {
    const labels = Object.fromEntries(sheets.map((name) => [name, name]));
    const listed = { anyOf: undefined, enum: sheets, description: "", "x-labels": labels };
    properties.sheet = { ...properties.sheet, ...listed };
  }
  const context = { fixed: { name: undefined, rereads: undefined } };
  return simpleForm({ properties }, options, context, "Read again", read);
}

/** Only the same file and sheet replace the table. Anything else becomes a table beside it. */
export function rereadingForm({ id, upload: before }, signal) {
  let file = sources.get(id);
  const isSame = (options) => nameFor(file, options) === before.name;

  async function read(options) {
    if (!file)
      throw new Error("Choose the file first: a browser keeps none once the page is left.");
    const replace = isSame(options);
    const table = await upload(file, { ...options, rereads: replace ? id : undefined });
    if (replace) {
      await remove(route("datasets", id));
      sources.delete(id);
      moveDraft(id, table.id);
    }
    if (!signal.aborted) go({ table: table.id }, { replace });
  }

  function say() {
    if (!file) return;
    const fate = isSame(form.get())
      ? "replaces this table, and keeps its history"
      : "makes a new table, and this one stays";
    fill(outcome, `Reading ${nameFor(file, form.get())} ${fate}.`);
  }

  function choose(files) {
    if (files.length > 1) return form.refuse(new Error("Choose one file here."));
    [file] = files;
    form.forget();
    say();
  }

  const form = readingForm(before.options, read, before.sheets);
  const outcome = element("span.fate", { role: "status" });
  form.node.querySelector(":scope > .actions").append(outcome);
  form.node.addEventListener("input", say);
  say();
  const title = file ? "Corrected the file? Choose it again" : "Choose the file again";
  const hint = "Then check the options below, and press Read again.";
  return element("div.reading", dropZone(title, choose, { hint, multiple: false }), form.node);
}
