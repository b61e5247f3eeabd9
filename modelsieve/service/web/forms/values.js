// Controls for the values that a column holds.

import { call, route } from "../api.js";
import { element, fill, freshId, labelled } from "../dom.js";
import { forms, suitable } from "../schema.js";
import { textOf } from "../words.js";
import { announce, choice, dependent, repeated, typed } from "./inputs.js";
import { parseCell } from "./numbers.js";
import { picker } from "./picker.js";
import { columnsOf } from "./terms.js";

const MOST_SUGGESTED = 1000;
// As many as a request can list.
const MOST_LISTED = 100_000;

const valuesOf = (table, { name }, limit) =>
  call(route("datasets", table.id, "values"), {
    query: { column: name, limit },
  }).catch(
    // They are only suggestions, and whatever is wrong shows when the form is sent.
    () => ({ values: [], n_distinct: 0 }),
  );

/** For a field with `x-values-of`. */
export function valuesControl(field, value, context) {
  const column = () => {
    // Of a time with a status, they are the status's values.
    const name = columnsOf(context.sibling(field["x-values-of"]) ?? "").at(-1);
    return context.columns.find((other) => other.name === name);
  };
  const make = (chosen, start) =>
    forms(field)[0].items
      ? manyValues(context.table, chosen, start)
      : oneValue(context.table, chosen, start, {
          name: field.title,
          placeholder: field["x-unset"],
        });
  return dependent(column, make, value);
}

/** Typed in, with the column's own values as suggestions. */
export function oneValue(table, column, value, { name, placeholder }) {
  const parse = {
    number: (text) => parseCell(text, column),
    boolean: (text) => ({ true: true, false: false })[text.trim().toLowerCase()] ?? text,
  }[column?.type];
  const input = typed(value, { parse, placeholder });
  const list = element("datalist", { id: freshId() });
  input.node.setAttribute("list", list.id);
  const suggest = async () => {
    const { values, n_distinct: distinct } = await valuesOf(table, column, MOST_SUGGESTED);
    if (column.type !== "text" && distinct > 12) return;
    list.append(...values.map((item) => new Option(textOf(item))));
  };
  if (table && column) input.node.addEventListener("focus", suggest, { once: true });
  return { ...input, node: element("div", labelled(input.node, name), list) };
}

export function manyValues(table, column, value) {
  if (!column) return { node: element("p.hint", "Choose a column first."), get: () => undefined };
  let values = [];
  let isWhole = false;
  const text = (item) => (item === null ? "(missing)" : textOf(item));
  const list = picker(() => values, value, { text, noun: "value", isWhole: () => isWhole });
  const node = element("div", list.node);
  valuesOf(table, column, MOST_LISTED - 1).then((found) => {
    values = [...found.values, ...(column.n_missing ? [null] : [])];
    isWhole = found.n_distinct === found.values.length;
    if (!isWhole) node.append(anotherValue(column, list));
    announce(node);
  });
  return { ...list, node };
}

/** Some columns' labels, each in the order in which they are ticked. */
export function labelOrders(field, value, { table, columns, sibling }) {
  function make([name, labels] = []) {
    const names = suitable(columns, field);
    const column = choice(names, name ?? names.find((other) => other === sibling("response")));
    const order = dependent(column.get, (chosen, start) => labelOrder(table, chosen, start), labels);
    return {
      node: element("div", labelled(column.node, "Column to order"), order.node),
      get: () => [column.get(), order.get()],
      refresh: order.refresh,
    };
  }
  const list = repeated(make, Object.entries(value ?? {}), { add: "Order a column's labels" });
  function get() {
    const given = (list.get() ?? []).filter(([, labels]) => labels?.length);
    return given.length ? Object.fromEntries(given) : undefined;
  }
  return { ...list, get };
}

function labelOrder(table, name, value) {
  let labels = [];
  const list = picker(() => labels, value, { text: String, ordered: true, noun: "label" });
  const outcome = element("p.automatic", { role: "status" });
  const hint = element("p.hint", "Tick the labels from the lowest to the highest.");
  const node = element("div", hint, list.node, outcome);
  valuesOf(table, { name }, MOST_SUGGESTED).then((found) => {
    labels = found.values.map(String);
    announce(node);
  });
  // Once one is ticked, the rest follow as they are listed.
  const get = () => (list.get().length ? [...new Set([...list.get(), ...labels])] : []);
  function refresh() {
    list.refresh();
    fill(outcome, get().join(" < "));
  }
  return { node, get, refresh };
}

function anotherValue(column, list) {
  const input = oneValue(null, column, undefined, { name: "Another value" });
  input.node.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    if (input.get() !== undefined) list.add(input.get());
  };
  return element(
    "label.hint",
    "These are only the commonest. Type another, and press Enter:",
    input.node,
  );
}
