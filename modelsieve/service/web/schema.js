// What the page needs from the API reference, which is where its forms come from.

import { call } from "./api.js";

let reference;

export async function loadReference() {
  reference = await call("openapi.json");
}

const named = (name) => reference.components.schemas[name];

function resolve({ $ref, ...rest }) {
  return $ref ? { ...resolve(named($ref.split("/").pop())), ...rest } : rest;
}

/** The forms that a value may take, with references followed and nested unions flattened. */
export function forms(schema) {
  const resolved = resolve(schema);
  return (resolved.anyOf ?? resolved.oneOf)?.flatMap(forms) ?? [resolved];
}

export function bodyForms(path) {
  return forms(reference.paths[path].post.requestBody.content["application/json"].schema);
}

/** The query parameters of a POST, as the schema of one object. */
export function querySchema(path) {
  const inQuery = reference.paths[path].post.parameters.filter((item) => item.in === "query");
  const entries = inQuery.map(({ name, schema, description }) => [name, { description, ...schema }]);
  return { type: "object", properties: Object.fromEntries(entries) };
}

/** Whether an object could be of this form: it has the required fields and no others. */
export function fits(form, value) {
  const required = form.required?.every((name) => name === "dataset" || name in value) ?? true;
  return required && Object.entries(value).every(([name, given]) => {
    const field = form.properties[name];
    return field && (field.const === undefined || field.const === given);
  });
}
