// Calls to the public API, with the key if one is kept.

import { element } from "./dom.js";

const KEY = "modelsieve-api-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** Whatever else the tab keeps belongs to the key before, and goes with it. */
export function useKey(key) {
  sessionStorage.clear();
  if (key) sessionStorage.setItem(KEY, key);
}

export class Unreachable extends Error {}
export class Unauthorized extends Error {}
export class NotFound extends Error {}

/** As `JSON.parse`, but an integer too long for a float keeps its digits. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return url.href;
}

export const route = (...steps) => ["v1", ...steps.map(encodeURIComponent)].join("/");

export async function request(path, { json, query, ...options } = {}) {
  const headers = new Headers(options.headers);
  if (hasKey()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(KEY)}`);
  if (json !== undefined) {
    headers.set("Content-Type", "application/json");
    options = { method: "POST", body: JSON.stringify(json), ...options };
  }
  const response = await fetch(address(path, query), { ...options, headers }).catch((failure) => {
    throw failure.name === "AbortError" ? failure : new Unreachable("The service does not answer.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const Failure = FAILURES[response.status] ?? Error;
  const message = problem.detail ?? `The service answered with status ${response.status}.`;
  throw Object.assign(new Failure(message), { problem });
}

const FAILURES = {
  401: Unauthorized,
  404: NotFound,
  502: Unreachable,
  503: Unreachable,
  504: Unreachable,
};

export const call = async (path, options) => parseJson(await (await request(path, options)).text());

export const remove = (path) => request(path, { method: "DELETE" });

/** Every item of a list, through all its pages. */
export async function everything(path, query = {}) {
  const items = [];
  let cursor;
  do {
    const page = await call(path, { query: { ...query, cursor, limit: 1000 } });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** A link cannot carry the key, so the file is fetched and then handed to the browser. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
