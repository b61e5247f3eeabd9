// What has been filled in for each table, which lasts until the tab closes.
//
// A table has one draft, not one for each kind. Fields with the same name, title and type share
// their value, so a choice follows the user from kind to kind, and no older one can return.

import { parseJson } from "./api.js";
import { constants, forms } from "./schema.js";

const storageKey = (table) => `modelsieve-draft-${table}`;
const stored = (table) => parseJson(sessionStorage.getItem(storageKey(table)) ?? "{}");

const typesOf = (field) => [...new Set(forms(field).map(({ type }) => type))];

const keysOf = (kind) =>
  Object.entries(kind.schema.properties)
    .filter(([, field]) => field.const === undefined && field["x-id-of"] !== "dataset")
    .map(([name, field]) => [
      name,
      JSON.stringify([name, field.title, constants(field), typesOf(field)]),
    ]);

/** `{spec, repeat}`. `repeat`, which makes it a batch, is there once the kind has been opened. */
export function draftOf(table, kind) {
  const draft = stored(table);
  const values = keysOf(kind).filter(([, key]) => key in draft);
  return {
    spec: Object.fromEntries(values.map(([name, key]) => [name, draft[key]])),
    repeat: draft[kind.name],
  };
}

export function keepDraft(table, kind, { spec, repeat }) {
  const draft = { ...stored(table), [kind.name]: repeat };
  for (const [name, key] of keysOf(kind)) draft[key] = spec[name];
  sessionStorage.setItem(storageKey(table), JSON.stringify(draft));
}

export const dropDraft = (table) => sessionStorage.removeItem(storageKey(table));

export function moveDraft(from, to) {
  sessionStorage.setItem(storageKey(to), JSON.stringify(stored(from)));
  dropDraft(from);
}
