// What turns one spec into a batch: `by` a column's groups, or for `each` value of some fields.

import { element, fold, labelled } from "../dom.js";
import { bodyForms, forms } from "../schema.js";
import { controlFor } from "./controls.js";
import { fieldRow } from "./field.js";
import { choice, dependent, repeated } from "./inputs.js";

export function repeatForm(schema, { by, each } = {}, context) {
  const fields = bodyForms("/v1/batches")[0].properties;
  const alone = { ...context, sibling() {}, taken: () => [], filled() {}, suggest: undefined };
  const groups = controlFor(fields.by, by, alone);
  const settings = repeated(
    (entry) => variedField(schema, entry, alone),
    Object.entries(each ?? {}),
    {
      add: "Vary a setting",
    },
  );
  const rows = [
    context.table && fieldRow("by", fields.by, groups),
    fieldRow("each", fields.each, settings),
  ];
  const node = fold(
    "Repeat for groups of rows, or for several settings",
    element("div.fields", rows),
  );
  node.open = Boolean(by || each);

  function get() {
    const varied = new Map();
    for (const [name, values] of settings.get() ?? [])
      varied.set(name, [...(varied.get(name) ?? []), ...values]);
    return { by: groups.get(), each: varied.size ? Object.fromEntries(varied) : undefined };
  }
  return { node, get, refresh: settings.refresh };
}

function variedField({ properties }, [name, values] = [], context) {
  const canVary = ([, field]) =>
    field.const === undefined && !field["x-id-of"] && !forms(field)[0].properties;
  const names = Object.entries(properties)
    .filter(canVary)
    .map(([key]) => key);
  const which = choice(names, name, { text: (key) => properties[key].title });
  const list = dependent(
    which.get,
    (key, start) => {
      const make = (value) => {
        const control = controlFor(properties[key], value, context);
        labelled(control.node, properties[key].title);
        return {
          ...control,
          get: () => (control.get() === undefined ? properties[key].default : control.get()),
        };
      };
      return repeated(make, start ?? [undefined, undefined], { add: "Add a value" });
    },
    values,
  );
  return {
    node: element("div.varied", labelled(which.node, "Setting to vary"), list.node),
    get: () => [which.get(), list.get() ?? values ?? []],
    refresh: list.refresh,
  };
}
