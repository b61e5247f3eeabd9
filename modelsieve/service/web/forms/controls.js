// Which control a field gets. Only its schema decides, never its name.

import { parseJson } from "../api.js";
import { labelled } from "../dom.js";
import { constants, forms, isNullable, labelOf } from "../schema.js";
import { textOf } from "../words.js";
import { columnsControl } from "./columns.js";
import { objectForm } from "./form.js";
import { choice, flag, repeated, switched, typed } from "./inputs.js";
import { listField } from "./lists.js";
import { Mistake, parseNumber, parseNumbers } from "./numbers.js";
import { valuesControl } from "./values.js";

const isNumber = ({ type }) => type === "number" || type === "integer";

export function controlFor(field, value, context) {
  const all = forms(field);
  const [first] = all;
  const start = value === undefined ? field.default : value;

  if (field["x-id-of"]) return stored(context.stored[field["x-id-of"]], value);
  if (field["x-columns"]) return columnsControl(field, start, context);
  if (field["x-values-of"]) return valuesControl(field, value, context);
  if (all.every((form) => constants(form).length)) {
    const blank = field.default == null ? (field["x-unset"] ?? "Choose…") : undefined;
    return choice(constants(field), start, { blank, text: (item) => labelOf(field, item) });
  }
  if (first.properties) return objectForm(first, value ?? {}, context);
  if (first.items) return listControl(field, start, context);
  if (all.some(isNumber)) return numberControl(field, value);
  if (first.type === "boolean") return flag(field.title, start);
  return typed(value, { placeholder: field["x-unset"] ?? field.default ?? "" });
}

/** One of the service's tables or jobs, as `{id, name}`. */
function stored(items, value) {
  const names = new Map(items.map(({ id, name }) => [id, name]));
  return choice([...names.keys()], value, { blank: "Choose…", text: (id) => names.get(id) ?? id });
}

function numberControl(field, value) {
  const all = forms(field);
  const words = [
    ...constants(field),
    ...(all.some(({ type }) => type === "boolean") ? [true, false] : []),
  ];
  const parse = (text) =>
    words.find((word) => String(word) === text.trim().toLowerCase()) ??
    parseNumber(text, all.find(isNumber));
  const placeholder =
    field["x-unset"] ?? (field.default == null ? "" : labelOf(field, field.default));
  const input = typed(value, { parse, placeholder });
  // Where null is not the default, it turns something off.
  if (!isNullable(field) || field.default == null) return input;
  labelled(input.node, field.title);
  return switched(value !== null, input);
}

function listControl(field, value, context) {
  const [{ items }, mapping] = forms(field);
  const [item] = forms(items);
  if (item.enum) {
    const text = (name) => labelOf(field, name);
    return listField(field, value, context, {
      offered: () => item.enum,
      text,
      ordered: !field.default,
    });
  }
  if (item.properties) return repeated((one) => objectForm(item, one ?? {}, context), value);
  return typed(value, {
    parse: (text) =>
      mapping && /[=:]/.test(text) ? parseNamed(text, item) : parseNumbers(text, item),
    write: (list) => (Array.isArray(list) ? list.map(textOf).join(", ") : JSON.stringify(list)),
    placeholder:
      field["x-unset"] ?? (mapping ? "0.5, 0, 1   or   educ = 0.1; age = 2" : "0.5, 0, 1"),
  });
}

/** Numbers by name: `a = 1; b = 2`, or JSON. */
function parseNamed(text, range) {
  try {
    return parseJson(text);
  } catch {
    const pairs = text.split(/;|,\s/).filter((pair) => pair.trim());
    return Object.fromEntries(
      pairs.map((pair) => {
        const [, name, number] = pair.match(/^(.+)[=:](.+)$/) ?? [];
        if (!name) throw new Mistake(`Write “${pair.trim()}” as name = number.`);
        return [name.trim(), parseNumber(number, range)];
      }),
    );
  }
}
