// A form for any object in the API reference, so that a new option or kind needs no code here.
// It sends what it shows: a field that is hidden, or left at its default, is not sent.

import { element, fold } from "../dom.js";
import { wordsIn } from "../schema.js";
import { controlFor } from "./controls.js";
import { fieldRow } from "./field.js";
import { segments } from "./inputs.js";
import { columnsOf, same } from "./terms.js";

const OTHER = "Other";
const GROUPS = ["Response", "Rows", "Search", "Tuning", "Validation", "Uncertainty", OTHER];

/**
 * `context` has the `table` and its `columns`, values that are `fixed` by field name, and the
 * `stored` tables and jobs. It may have `filled`, the object as the service would fill it in, and
 * `suggest`, which asks for one field of that. With `apart`, the caller places the folded options.
 * `varied` has the fields that a batch sets, which are then hidden here.
 */
export function objectForm(schema, value, context, { apart = false, varied = () => ({}) } = {}) {
  const entries = Object.entries(schema.properties).filter(([, field]) => !field.readOnly);
  const isFixed = ([name, field]) => field.const !== undefined || name in (context.fixed ?? {});
  const constant = Object.fromEntries(
    entries.filter(isFixed).map(([name, field]) => [name, field.const ?? context.fixed[name]]),
  );
  const rows = new Map();
  const sibling = (name) => (name in constant ? constant[name] : rows.get(name)?.control.get());

  for (const [name, field] of entries.filter((entry) => !isFixed(entry))) {
    const required = Boolean(schema.required?.includes(name) || field["x-needed"]);
    const control = controlFor(field, value[name], contextOf(name));
    const isSet = value[name] !== undefined && !same(value[name], field.default ?? null);
    const group = field["x-group"] ?? (required ? "main" : OTHER);
    const node = fieldRow(name, field, control, wordsIn(schema, field));
    rows.set(name, { name, field, control, node, required, isSet, group });
  }

  function contextOf(name) {
    const roles = () => [...rows.values()].filter((row) => row.required && row.name !== name);
    const named = ({ field, control }) =>
      (field["x-columns"] && [control.get() ?? []].flat()) || [];
    const otherTable = () => sibling(entries.find(([, field]) => field["x-id-of"])[0]);
    return {
      ...context,
      sibling,
      taken: () => [...(context.taken?.() ?? []), ...roles().flatMap(named).flatMap(columnsOf)],
      otherColumns: () =>
        context.stored.dataset.find(({ id }) => id === otherTable())?.columns ?? [],
      filled: () => context.filled?.()?.[name],
      suggest: context.suggest && ((...path) => context.suggest(name, ...path)),
    };
  }

  const applies = ({ field }) =>
    Object.entries(field["x-when"] ?? {}).every(([name, values]) =>
      [sibling(name) ?? null].flat().some((item) => values.includes(item)),
    );
  // A value that came with the spec is never dropped unseen.
  const pinned = new Set([...rows.values()].filter((row) => row.isSet && !applies(row)));
  const layout = layoutChoice([...rows.values()]);
  const { main, more } = arrange([...rows.values()], layout);

  function refresh() {
    const batched = varied();
    for (const row of rows.values()) {
      const own = row.field["x-layout"];
      const isElsewhere = (own && own !== layout.get()) || Object.hasOwn(batched, row.name);
      row.node.hidden = isElsewhere || !(applies(row) || pinned.has(row));
      row.control.refresh?.();
    }
    for (const group of more?.querySelectorAll(":scope > .group") ?? [])
      group.hidden = !group.querySelector(":scope > .fields > :not([hidden])");
  }

  function get() {
    const shown = [...rows.values()].filter(({ node }) => !node.hidden);
    const values = shown.map(({ name, field, control }) => [name, control.get(), field.default]);
    const given = [...Object.entries(constant), ...values].filter(
      ([, item, usual]) => item !== undefined && !same(item, usual),
    );
    return Object.fromEntries(given);
  }

  return { node: element("div.object", main, !apart && more), more, get, refresh };
}

function layoutChoice(rows) {
  const layouts = (some) =>
    [...new Set(some.map(({ field }) => field["x-layout"]))].filter(Boolean);
  const [all, used] = [layouts(rows), layouts(rows.filter((row) => row.isSet))];
  return all.length ? segments(all, used[0] ?? all[0]) : undefined;
}

/** Required fields lead. The rarer options fold away, unless one of them is set. */
function arrange(rows, layout) {
  const isWide = ({ node }) => node.matches(".wide");
  const rank = (row) => (row.required ? Number(isWide(row)) : 2);
  const grid = (some) =>
    element(
      "div.fields",
      some.map(({ node }) => node),
    );
  const inView = rows.filter(({ group }) => group === "main").sort((a, b) => rank(a) - rank(b));
  const main = grid(inView);
  if (layout) {
    const first = inView.find(({ field }) => field["x-layout"]);
    first.node.before(element("div.wide", layout.node));
  }

  const folded = rows.filter(({ group }) => group !== "main");
  if (!folded.length) return { main };
  const groups = GROUPS.filter((name) => folded.some(({ group }) => group === name));
  const section = (name) =>
    element(
      "section.group",
      groups.length > 1 && element("h3", name),
      grid(folded.filter(({ group }) => group === name).sort((a, b) => isWide(a) - isWide(b))),
    );
  const more = fold("More options", groups.map(section));
  more.open = folded.some(({ isSet }) => isSet);
  return { main, more };
}
