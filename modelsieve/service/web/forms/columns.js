// Controls for the fields that name columns.

import { element, fill, freshId, labelled } from "../dom.js";
import { constants, forms, labelOf, suitable } from "../schema.js";
import { termBuilder } from "./builder.js";
import { choice, dependent, flag, repeated, typed } from "./inputs.js";
import { listField } from "./lists.js";
import { parseNumber } from "./numbers.js";
import { distinct, termLabel, withTerms } from "./terms.js";
import { labelOrders } from "./values.js";

const MOST_WEIGHTS = 300;

export function columnsControl(field, value, context) {
  if (field["x-columns"].table === "other") {
    const make = (_, start) =>
      control(field, start, { ...context, columns: context.otherColumns() });
    return dependent(context.otherColumns, make, value);
  }
  return control(field, value, context);
}

function control(field, value, context) {
  const [first, second] = forms(field);
  if (first.items && forms(first.items)[0].items) {
    const model = { ...first.items, "x-columns": field["x-columns"] };
    const make = (item) => {
      const list = manyColumns(model, item, context);
      return { ...list, get: () => list.get() ?? [] };
    };
    return repeated(make, value, { add: "Add a model" });
  }
  if (first.items) return manyColumns(field, value, context);
  if (first.additionalProperties?.items) return labelOrders(field, value, context);
  if (first.additionalProperties) return numberEach(field, value, context);
  if (second?.properties?.log) return response(field, value, context);
  if (second?.items) return oneOrTwoColumns(field, value, context);
  if (field["x-columns"].new) return newOrOldColumn(field, value, context);
  return oneColumn(field, value, context);
}

function oneColumn(field, value, { columns }) {
  return choice([...constants(field), ...suitable(columns, field)], value, {
    blank: field["x-unset"] ?? "Choose…",
    text: (item) => (typeof item === "string" ? item : labelOf(field, item)),
  });
}

/** A column, its logarithm or, where the field has that form, a time with a status. */
function response(field, value, context) {
  const column = oneColumn(field, value?.log ?? value?.duration ?? value, context);
  const logged = flag("Take its log", value?.log !== undefined);
  const node = element("div.inline", labelled(column.node, field.title), logged.node);
  const plain = () =>
    logged.get() && column.get() !== undefined ? { log: column.get() } : column.get();
  const timed = forms(field).find((form) => form.properties?.duration)?.properties;
  if (!timed) return { node, get: plain };

  const isTime = flag(timed.duration.title, value?.duration !== undefined);
  const [status, start] = ["status", "start"].map((name) =>
    oneColumn(timed[name], value?.[name], context),
  );
  const parts = element(
    "div.fields.compact.timed",
    element("label", timed.status.title, labelled(status.node, timed.status.title)),
    element("label", timed.start.title, labelled(start.node, timed.start.title)),
  );
  node.append(isTime.node, parts);
  return {
    node,
    get: () =>
      isTime.get() && column.get() !== undefined
        ? { duration: column.get(), status: status.get(), start: start.get() }
        : plain(),
    refresh() {
      logged.node.hidden = isTime.get();
      parts.hidden = !isTime.get();
    },
  };
}

function oneOrTwoColumns(field, value, context) {
  const [one, other] = [value].flat();
  const first = oneColumn(field, one, context);
  const second = choice(suitable(context.columns, field), other, { blank: "One way only" });
  const isColumn = () => typeof first.get() === "string";
  return {
    node: element(
      "div.inline",
      labelled(first.node, field.title),
      labelled(second.node, `${field.title}, second column`),
    ),
    get: () => (isColumn() && second.get() ? [first.get(), second.get()] : first.get()),
    refresh: () => (second.node.hidden = !isColumn()),
  };
}

function newOrOldColumn(field, value, { columns }) {
  const name = typed(value, { placeholder: field["x-unset"] });
  const names = suitable(columns, field).map((column) => new Option(column));
  const list = element("datalist", { id: freshId() }, names);
  name.node.setAttribute("list", list.id);
  return { ...name, node: element("div", labelled(name.node, field.title), list) };
}

/** What a field picks from: what its `among` have ticked, or else the columns with no other role. */
function candidates(field, context) {
  const taken = new Set(context.taken());
  const free = suitable(context.columns, field).filter((name) => !taken.has(name));
  const [first, ...others] = field["x-columns"].among.map(context.sibling);
  return distinct([...(first ?? free), ...others.flatMap((terms) => terms ?? [])]);
}

function manyColumns(field, value, context) {
  // A simulation with no table makes up its own columns.
  if (!context.columns.length) {
    const parse = (text) => text.split(/[\s,;]+/).filter(Boolean);
    return typed(value, { parse, write: (list) => list.join(", "), placeholder: "x1, x2" });
  }
  const { order, among } = field["x-columns"];
  const shapes = forms(forms(field)[0].items).filter((form) => form.properties);
  return listField(field, value, context, {
    offered: () => candidates(field, context),
    text: termLabel,
    ordered: order === "chosen",
    add: withTerms,
    strict: among.length > 0,
    suggest: field["x-unset"] && context.suggest,
    extra:
      shapes.length && !among.length
        ? (list) => termBuilder(shapes, context, list)
        : undefined,
  });
}

/** A number for each column, such as its weight. A column left blank is left out. */
function numberEach(field, value, context) {
  const parse = (text) => parseNumber(text, forms(field)[0].additionalProperties);
  const given = new Map(Object.entries(value ?? {}));
  const inputs = new Map();
  const node = element("div.numbers");
  let shown;

  function refresh() {
    const offered = candidates(field, context);
    const drawn = offered.filter((name, at) => at < MOST_WEIGHTS || given.has(name));
    const isAmong = field["x-columns"].among.some(context.sibling);
    const names = isAmong ? drawn : [...new Set([...drawn, ...given.keys()])];
    if (String(names) === String(shown)) return;
    shown = names;
    for (const name of names)
      if (!inputs.has(name)) inputs.set(name, typed(given.get(name), { parse }));
    fill(
      node,
      names.map((name) => element("label", element("span", name), inputs.get(name).node)),
    );
  }

  function get() {
    if (!shown) return value;
    const entries = shown.map((name) => [name, inputs.get(name).get()]);
    const filled = entries.filter(([, number]) => number !== undefined);
    return filled.length ? Object.fromEntries(filled) : undefined;
  }

  return { node, get, refresh };
}
