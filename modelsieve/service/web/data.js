// Step 1: get a table, show how it was read, and read, reshape or join it anew.

import { call } from "./api.js";
import { attempt, button, byId, count, element, fill, latestOnly, notice } from "./dom.js";
import { objectForm } from "./form.js";
import { choice } from "./inputs.js";
import { bodyForms, querySchema } from "./schema.js";

const PREVIEW_ROWS = 6;
const PREVIEW_COLUMNS = 150;

const newest = latestOnly();
let examples = [];
let onChosen;

/** `chosen` is called with each dataset, and with the specs that come with it. */
export async function startData(chosen) {
  onChosen = chosen;
  const drop = byId("drop");
  byId("file").onchange = ({ target }) => {
    if (target.files.length) upload(target.files[0]);
    target.value = "";
  };
  // The whole page takes the drop: a near miss would make the browser leave for the file.
  document.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drop.classList.add("over");
  };
  document.ondragleave = () => drop.classList.remove("over");
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    drop.classList.remove("over");
    upload(event.dataTransfer.files[0]);
  };
  byId("uploads").onchange = ({ target }) => target.value && openDataset(target.value);

  examples = (await call("v1/examples")).items;
  fill(
    byId("examples"),
    examples.map(({ id, name, description }) => {
      const text = [element("strong", {}, name), element("span", {}, description)];
      return button(text, () => openDataset(id), {
        className: "card",
        value: id,
        "aria-pressed": false,
      });
    }),
  );
  await listUploads();
}

export function openDataset(id) {
  byId("reading").hidden = true;
  return load("Opening…", (signal) => call(`v1/datasets/${encodeURIComponent(id)}`, { signal }));
}

async function upload(file, options = {}) {
  const form = objectForm(querySchema("/v1/datasets"), options, { fixed: { name: undefined } });
  offer("reading", form, "Read again", (changed) => upload(file, changed));
  // The table before must not pass for this file if this one is refused.
  show(null);
  const query = new URLSearchParams({ ...options, name: file.name });
  const headers = { "Content-Type": "application/octet-stream" };
  await load(`Reading ${file.name}…`, (signal) =>
    call(`v1/datasets?${query}`, { method: "POST", body: file, headers, signal }).catch(
      (failure) => {
        byId("reading").open ||= !signal.aborted;
        throw failure;
      },
    ),
  );
}

async function load(message, getDataset) {
  const signal = newest();
  const busy = byId("data").querySelector(".busy");
  busy.textContent = message;
  await attempt("data", async () => {
    const dataset = await getDataset(signal);
    const [{ rows }, uploads] = await Promise.all([
      call(`v1/datasets/${dataset.id}/rows?limit=${PREVIEW_ROWS}`, { signal }),
      listUploads(signal),
    ]);
    show(dataset, rows);
    offerChanges(dataset, [...uploads, ...examples]);
  });
  if (!signal.aborted) busy.textContent = "";
}

async function listUploads(signal) {
  const { items } = await call("v1/datasets?limit=50", { signal });
  const options = items.map(
    (item) => new Option(`${item.name} (${count(item.n_rows, "row")})`, item.id),
  );
  fill(byId("uploads"), new Option("Choose…", ""), options);
  byId("earlier").hidden = !items.length;
  return items;
}

function show(dataset, rows) {
  const example = examples.find(({ id }) => id === dataset?.id);
  for (const card of byId("examples").children) card.ariaPressed = card.value === dataset?.id;
  byId("reshape").hidden = byId("join").hidden = true;
  fill(
    byId("dataset"),
    dataset && [
      element(
        "h3",
        {},
        dataset.name,
        " ",
        element(
          "small",
          {},
          `${count(dataset.n_rows, "row")}, ${count(dataset.columns.length, "column")}`,
        ),
      ),
      dataset.notes.length &&
        element(
          "ul",
          { className: "notes" },
          dataset.notes.map((note) => element("li", {}, notice(note))),
        ),
      preview(dataset.columns.slice(0, PREVIEW_COLUMNS), rows),
      dataset.columns.length > PREVIEW_COLUMNS &&
        element("p", { className: "hint" }, `The first ${PREVIEW_COLUMNS} columns are shown.`),
    ],
  );
  onChosen(dataset, example?.specs ?? []);
}

function preview(columns, rows) {
  const heading = ({ name, type, n_missing: missing }) =>
    element(
      "th",
      { scope: "col", className: type },
      name,
      element("small", {}, type, missing && `, ${missing.toLocaleString("en")} missing`),
    );
  const cell = (row, { name, type }) =>
    element("td", { className: type }, String(row[name] ?? "–"));
  const table = element(
    "table",
    {},
    element("thead", {}, element("tr", {}, columns.map(heading))),
    element(
      "tbody",
      {},
      rows.map((row) =>
        element(
          "tr",
          {},
          columns.map((column) => cell(row, column)),
        ),
      ),
    ),
  );
  return element(
    "div",
    { className: "scroll", tabIndex: 0, role: "group", "aria-label": "The first rows" },
    table,
  );
}

function offerChanges({ id, columns }, all) {
  const others = all.filter((other) => other.id !== id);
  const other = choice(
    others.map((item) => item.id),
    undefined,
    {
      text: (otherId) => others.find((item) => item.id === otherId).name,
    },
  );
  for (const [action, verb] of [
    ["reshape", "Reshape"],
    ["join", "Join"],
  ]) {
    const [schema] = bodyForms(`/v1/datasets/{dataset_id}/${action}`);
    const form = objectForm(schema, {}, { columns, controls: { dataset: other } });
    offer(action, form, verb, (json) =>
      load("Working…", (signal) => call(`v1/datasets/${id}/${action}`, { json, signal })),
    );
    byId(action).open = false;
  }
}

function offer(id, form, verb, action) {
  const onsubmit = (event) => {
    event.preventDefault();
    action(form.get());
  };
  const details = byId(id);
  fill(
    details,
    details.querySelector("summary"),
    element("form", { onsubmit }, form.node, element("button", {}, verb)),
  );
  details.hidden = false;
}
