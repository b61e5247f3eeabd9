// A form for any object in the API reference, so that a new option or kind needs no code here.

import { manyColumns, oneColumn, response, soughtColumn } from "./columns.js";
import { element, fill, prose } from "./dom.js";
import {
  choice,
  flag,
  jsonOrText,
  labelled,
  repeated,
  same,
  switched,
  ticks,
  typed,
} from "./inputs.js";
import { forms } from "./schema.js";

const words = (text) => new Set(text.trim().split(/\s+/));

// A schema calls these plain text; here they are picked from the table's columns.
const COLUMN_FIELDS = words(`
  absorb column columns covariates exposure first id indicators keys label last lower_is_better on
  period references response t trials unit value weights`);
// These stand in view, beside the required fields and those with a value. The rest fold away.
const MAIN_FIELDS = words(`
  columns criteria dataset first horizon id indicators label last method methods predictors
  replicates search t value`);

let nextId = 0;

/**
 * `context` has the table's `columns`, and `fixed` values and ready-made `controls` by field name.
 * With `fold`, the rarer options are under "More options".
 */
export function objectForm(schema, value = {}, context = {}, { fold = false } = {}) {
  const { fixed = {}, controls = {} } = context;
  const getters = new Map();
  const shown = [];
  const folded = [];
  const taken = () => [...getters.values()].map((get) => get()).map((role) => role?.log ?? role);
  const inner = { ...context, taken: () => [...taken(), ...(context.taken?.() ?? [])] };

  for (const [name, field] of Object.entries(schema.properties)) {
    const required = schema.required?.includes(name);
    if (field.const !== undefined || (name in fixed && (required || !fixed[name]))) {
      getters.set(name, () => field.const ?? fixed[name]);
      continue;
    }
    const given = value[name] !== undefined && !same(value[name], field.default ?? null);
    const start = given ? value[name] : field.default;
    const control =
      name in fixed
        ? takeOrLeave(fixed[name], given)
        : (controls[name] ?? controlFor(name, field, start, required, inner));
    getters.set(name, () => (same(control.get(), field.default) ? undefined : control.get()));
    const main = !fold || required || given || MAIN_FIELDS.has(name);
    (main ? shown : folded).push(row(name, field, control, required));
  }

  // Required fields lead, and the small ones stay together so that they share lines.
  const rank = (node) => (node.matches(".needed") ? 0 : node.matches(".wide") ? 2 : 1);
  const grid = (rows) =>
    element(
      "div",
      { className: "fields" },
      rows.sort((a, b) => rank(a) - rank(b)),
    );
  const more =
    folded.length && element("details", {}, element("summary", {}, "More options"), grid(folded));
  const entries = () => [...getters].map(([name, get]) => [name, get()]);
  return {
    node: element("div", { className: "object" }, grid(shown), more),
    get: () => Object.fromEntries(entries().filter(([, item]) => item !== undefined)),
  };
}

function row(name, field, { node }, required) {
  const id = `field-${nextId++}`;
  const single = node.matches("input, select");
  const caption = [name, required && element("span", { className: "required" }, " required")];
  const hint = element("p", { className: "hint", id: `${id}-hint` }, prose(field.description));
  const title = single
    ? element("label", { htmlFor: id }, caption)
    : element("legend", {}, caption);
  const wide = node.matches(":has(.columns, .fields, button), .object, .ticks");
  const wrapper = element(single ? "div" : "fieldset", { className: "field", "data-field": name });
  wrapper.classList.toggle("wide", wide);
  wrapper.classList.toggle("needed", Boolean(required));
  node.id = id;
  (single ? node : wrapper).setAttribute("aria-describedby", hint.id);
  return fill(wrapper, title, node, hint);
}

function takeOrLeave(value, taken) {
  const box = flag(taken);
  const node = element("label", { className: "tick" }, box.node, "use the chosen table");
  return { node, get: () => (box.get() ? value : undefined) };
}

function controlFor(name, field, value, required, context) {
  const all = forms(field);
  const options = all.filter((form) => form.type !== "null");
  const nullable = options.length < all.length;
  const [first] = options;
  const blank = required ? "Choose…" : field.default == null ? "(default)" : undefined;

  if (isTerm(options)) return response(context.columns, value);
  if (first.type === "string" && options.some((form) => form.const === false))
    return soughtColumn(context.columns, value);
  if (options.every((form) => form.enum || form.const !== undefined)) {
    return choice(
      options.flatMap((form) => form.enum ?? [form.const]),
      value,
      { blank },
    );
  }
  if (options.length === 1) {
    if (first.properties && !nullable) return objectForm(first, value, context, { fold: true });
    if (first.type === "array" && first.items) return listControl(name, first, value, context);
    if (first.type === "boolean")
      return nullable ? choice([true, false], value, { blank }) : flag(value);
    if (first.type === "string")
      return COLUMN_FIELDS.has(name) ? oneColumn(context.columns, value, blank) : typed(value);
  }
  const write = (item) => (typeof item === "string" ? item : JSON.stringify(item));
  const takesList = options.some((form) => form.type === "array");
  const parse = (text) =>
    jsonOrText(takesList && /^[-+.\d\s][^,]*,/.test(text) ? `[${text}]` : text);
  const text = typed(value ?? field.default, {
    parse,
    write,
    placeholder: required ? "" : "(default)",
  });
  // Where null is not the default, it turns something off.
  return nullable && field.default != null
    ? switched("on", value !== null, labelled(text, name), null)
    : text;
}

const isTerm = (options) =>
  options.some((form) => form.properties?.log) && options.some((form) => form.type === "string");

function listControl(name, { items }, value, context) {
  const options = forms(items);
  const [first] = options;
  if (first.enum) return ticks(first.enum, value);
  if (isTerm(options) || (first.type === "string" && COLUMN_FIELDS.has(name))) {
    return manyColumns(context.columns, value, { terms: isTerm(options), taken: context.taken });
  }
  if (first.type === "array" || first.properties) {
    return repeated((item) => controlFor(name, items, item, true, context), value);
  }
  const parse = (text) =>
    text
      .split(",")
      .filter((part) => part.trim())
      .map(first.type === "string" ? (part) => part.trim() : jsonOrText);
  return typed(value, {
    parse,
    write: (list) => list.join(", "),
    placeholder: "separated by commas",
  });
}
