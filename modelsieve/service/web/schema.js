// What the page needs from the API reference, which is where its forms come from.

import { call } from "./api.js";

let reference;

export async function loadReference() {
  reference = await call("openapi.json");
}

function resolve({ $ref, ...rest }) {
  return $ref ? { ...resolve(reference.components.schemas[$ref.split("/").pop()]), ...rest } : rest;
}

/** The forms that a value may take, with references followed and nested unions flattened. */
export function forms(schema) {
  const resolved = resolve(schema);
  return (resolved.anyOf ?? resolved.oneOf)?.flatMap(forms) ?? [resolved];
}

const body = (path) => reference.paths[path].post.requestBody.content["application/json"];
export const bodyForms = (path) => forms(body(path).schema);
export const bodyExamples = (path) => Object.values(body(path).examples).map(({ value }) => value);

/** The query parameters of a POST, as the schema of one object. */
export function querySchema(path) {
  const inQuery = reference.paths[path].post.parameters.filter((item) => item.in === "query");
  const entries = inQuery.map(({ name, schema, description }) => [
    name,
    { description, ...schema },
  ]);
  return { type: "object", properties: Object.fromEntries(entries) };
}
