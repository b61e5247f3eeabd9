// New columns: from a formula, or by merging a column's labels. Both show their rows as you type.

import { call, route } from "../api.js";
import { button, element, fill, fold } from "../dom.js";
import { attempt, errorLine, whileBusy } from "../failures.js";
import { fieldRow } from "../forms/field.js";
import { announce, choice, dependent, repeated, typed } from "../forms/inputs.js";
import { manyValues } from "../forms/values.js";
import { go } from "../navigation.js";
import { capitalised, grouped, textOf } from "../words.js";
import { gridOf } from "./grid.js";

const PAUSE_MILLISECONDS = 250;
const EXAMPLES = `sales / staff
sqrt(area) + ln(income)
age >= 65 AND region IN ('north', 'east')
CASE WHEN score >= 80 THEN 'high' WHEN score < 80 THEN 'low' END
coalesce(bonus, 0)
year("start date")`;

const quote = (text, mark) => mark + text.replaceAll(mark, mark + mark) + mark;
const literal = (value) => (typeof value === "string" ? quote(value, "'") : textOf(value));

export function formulaForm(table, signal) {
  const name = typed("", { placeholder: "new_column" });
  const formula = element("textarea", { rows: 2, spellcheck: false, ariaLabel: "Formula" });
  const inserter = choice(
    table.columns.map((column) => column.name),
    undefined,
    { blank: "Choose a column" },
  );
  inserter.node.onchange = () => {
    const { selectionStart: from, selectionEnd: to } = formula;
    formula.setRangeText(quote(inserter.get(), '"'), from, to, "end");
    inserter.node.selectedIndex = 0;
    formula.focus();
    announce(formula);
  };
  const box = fieldRow("formula", { title: "Formula" }, { node: formula });
  box.classList.add("wide");
  return columnForm(table, signal, {
    about: "Add a column that is worked out from the other cells of each row.",
    read: () => [name.get() ?? name.node.placeholder, formula.value],
    fields: [
      fieldRow("name", { title: "Name of the new column" }, name),
      fieldRow("insert", { title: "Put a column in the formula" }, inserter),
      box,
    ],
    more: fold("Examples", element("pre", EXAMPLES)),
    formula,
  });
}

export function mergingForm(table, signal) {
  const offered = table.columns.filter(({ type }) => type === "text" || type === "number");
  if (!offered.length) return element("p.about", "This table has no column of labels.");
  const start = offered.find(({ type }) => type === "text");
  const column = choice(offered, start, { text: ({ name }) => name });
  const name = typed("");
  const groups = dependent(column.get, (chosen) =>
    repeated(() => group(table, chosen), [{}], { add: "Merge others" }),
  );
  function read() {
    groups.refresh();
    name.node.placeholder = `${column.get().name}_merged`;
    const merged = (groups.get() ?? []).filter(({ values }) => values.length);
    return [name.get() ?? name.node.placeholder, merged.length ? mergeOf(column.get(), merged) : ""];
  }
  return columnForm(table, signal, {
    about: "Add a column in which the ticked labels become one. The others stay as they are.",
    read,
    fields: [
      fieldRow("column", { title: "Column" }, column),
      fieldRow("name", { title: "Name of the new column" }, name),
    ],
    more: groups.node,
  });
}

function group(table, column) {
  const [values, label] = [manyValues(table, column), typed("")];
  const node = element(
    "div.fields",
    fieldRow("labels", { title: "Labels to merge" }, values),
    fieldRow("label", { title: "Their new label" }, label),
  );
  function get() {
    const ticked = values.get() ?? [];
    const words = ticked.map((value) => (value === null ? "missing" : textOf(value)));
    label.node.placeholder = words.length > 3 ? `${words[0]} and others` : words.join(" or ");
    return { values: ticked, label: label.get() ?? label.node.placeholder };
  }
  return { node, get, refresh: values.refresh };
}

function mergeOf({ name, type }, groups) {
  const cell = quote(name, '"');
  const branches = groups.map(({ values, label }) => {
    const known = values.filter((value) => value !== null);
    const tests = [
      known.length && `${cell} IN (${known.map(literal).join(", ")})`,
      values.includes(null) && `${cell} IS NULL`,
    ];
    return `WHEN ${tests.filter(Boolean).join(" OR ")} THEN ${literal(label)}`;
  });
  return `CASE ${branches.join(" ")} ELSE ${type === "text" ? cell : `CAST(${cell} AS TEXT)`} END`;
}

/** `read` gives the column's name and its expression, which is empty until there is one. */
function columnForm(table, signal, { about, read, fields, more, formula }) {
  const [error, preview] = [errorLine(), element("div.preview")];
  const submit = element("button.primary", "Make the new table");
  let latest, timer;

  function post(...steps) {
    const [name, expression] = read();
    if (!expression.trim()) throw new Error(formula ? "Write a formula." : "Tick some labels.");
    const json = { columns: { [name]: expression } };
    return call(route("datasets", table.id, "derive", ...steps), { json, signal });
  }

  function refuse({ message }) {
    const reason = message.replace(`columns.${read()[0]}: `, "");
    const position = formula && reason.match(/^at position (\d+)/)?.[1];
    fill(preview);
    fill(error, capitalised(reason), position && button("Show me", () => point(formula, position), "quiet"));
  }

  async function look() {
    const asked = (latest = {});
    const show = async () => {
      const content = read()[1].trim() && (await previewOf(await post("preview"), table));
      if (asked !== latest) return;
      fill(error);
      fill(preview, content);
    };
    await attempt(show, (failure) => asked === latest && refuse(failure));
  }

  const node = element(
    "form",
    element("p.about", `${about} This table stays as it is.`),
    element("div.fields", fields),
    more,
    error,
    preview,
    element("div.actions", submit),
  );
  node.oninput = () => {
    read();
    clearTimeout(timer);
    timer = setTimeout(look, PAUSE_MILLISECONDS);
  };
  node.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, () => attempt(async () => go({ table: (await post()).id }), refuse));
  };
  node.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) node.requestSubmit();
  };
  read();
  return node;
}

/** Select the word at a position, which counts characters from 1. */
function point(formula, position) {
  const start = [...formula.value].slice(0, position - 1).join("").length;
  const [word] = formula.value.slice(start).match(/^(?:[\p{L}\p{N}_]+|.|)/u);
  formula.focus();
  formula.setSelectionRange(start, start + word.length);
}

async function previewOf({ columns: [made], rows, notes, n_rows: nRows }, table) {
  const note = made.n_missing ? `${made.type}, ${grouped(made.n_missing)} missing` : made.type;
  const inputs = Object.keys(rows[0]).filter((name) => name !== made.name);
  // The first note only repeats the formula.
  const troubles = notes.slice(1).map((text) => element("li", text));
  return [
    troubles.length && element("ul.notes", troubles),
    await gridOf(rows, [...inputs.map((name) => ({ name })), { name: made.name, note }]),
    nRows < table.n_rows && element("p.hint", `Tried on the first ${grouped(nRows)} rows.`),
  ];
}

/** The columns that a row to predict needs for these: a derived one gives way to its inputs. */
export function rawColumns(names, table) {
  const needed = new Set(names);
  for (const { name, inputs } of table?.derived?.toReversed() ?? []) {
    if (needed.delete(name)) inputs.forEach((input) => needed.add(input));
  }
  return [...needed];
}
