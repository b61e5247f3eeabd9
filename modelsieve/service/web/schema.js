// The API reference, which is where the forms come from. `schemas/forms.py` explains its `x-` keys.

import { call } from "./api.js";
import { spelledOut, textOf } from "./words.js";

let reference;

export async function loadReference() {
  reference ??= await call("openapi.json");
}

function resolve({ $ref, ...rest }) {
  return $ref ? { ...resolve(reference.components.schemas[$ref.split("/").pop()]), ...rest } : rest;
}

/** The forms that a value may take, with references followed and nested unions flattened. */
function allForms(schema) {
  const resolved = resolve(schema);
  return (resolved.anyOf ?? resolved.oneOf)?.flatMap(allForms) ?? [resolved];
}

export const forms = (field) => allForms(field).filter(({ type }) => type !== "null");
export const isNullable = (field) => allForms(field).some(({ type }) => type === "null");

/** The values that a field lists by name. */
export const constants = (field) =>
  forms(field).flatMap((form) => form.enum ?? (form.const === undefined ? [] : [form.const]));

export const labelOf = (field, value) =>
  field["x-labels"]?.[value] ?? (value === "auto" ? "Automatic" : spelledOut(textOf(value)));

/** Without what the label explains after its colon. */
export const briefLabelOf = (field, value) => labelOf(field, value).split(":")[0];

/** An object's fields, and those of the objects in its lists that are no terms. */
function fieldsIn({ properties }) {
  const lists = Object.values(properties).filter((field) => !field["x-columns"] && !field.readOnly);
  const inner = lists.flatMap((field) => forms(forms(field)[0]?.items ?? {}));
  return Object.assign({}, ...inner.map((form) => form.properties), properties);
}

/** Words for a name that a description or an error puts in backticks, if `schema` has any. */
export function wordsIn(schema, own = {}) {
  const fields = fieldsIn(schema);
  const listing = (name) => (field) =>
    constants(forms(field)[0].items ?? field).some((value) => String(value) === name);
  const words = (name) => {
    const [, option, value] = name.match(/^"?(\w+)"?(?:: |=)"?([\w.]+)"?$/) ?? [];
    if (Object.hasOwn(fields, option)) return `${words(option)}: ${labelOf(fields[option], value)}`;
    if (Object.hasOwn(fields, name) && !listing(name)(own)) return fields[name].title;
    const field = [own, ...Object.values(fields)].find(listing(name));
    return field && briefLabelOf(field, name);
  };
  return words;
}

const body = (path, method = "post") =>
  reference.paths[path][method].requestBody.content["application/json"];
export const bodyForms = (path, method) => forms(body(path, method).schema);
export const bodyExamples = (path) => Object.values(body(path).examples).map(({ value }) => value);

/** The query parameters of a POST, as the schema of one object. */
export function querySchema(path) {
  const inQuery = reference.paths[path].post.parameters.filter((item) => item.in === "query");
  return { properties: Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema])) };
}

/** Each `[field, value]` that `object` sets, with those of the objects inside it. */
export const settingsOf = (schema, object) =>
  Object.entries(schema.properties).flatMap(([name, field]) => {
    const [form, ...others] = forms(field);
    if (object[name] == null || (form.const !== undefined && !others.length)) return [];
    return form.properties ? settingsOf(form, object[name]) : [[field, object[name]]];
  });

/** The names of the columns that a field can take. */
export const suitable = (columns, field) =>
  columns.filter(({ type }) => field["x-columns"].types.includes(type)).map(({ name }) => name);
