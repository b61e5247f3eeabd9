// Calls to the public API, with the key if the service asks for one.

import { byId, element } from "./dom.js";

const KEY = "modelsieve-api-key";
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const address = (path) => new URL(path, document.baseURI).href;

export class Unreachable extends Error {}

export async function request(path, { json, headers = {}, ...options } = {}) {
  if (json !== undefined) {
    options = { method: "POST", body: JSON.stringify(json), ...options };
    headers = { "Content-Type": "application/json", ...headers };
  }
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const authorization = key === null ? {} : { Authorization: `Bearer ${key}` };
    const response = await fetch(address(path), {
      ...options,
      headers: { ...headers, ...authorization },
    }).catch((failure) => {
      throw failure.name === "AbortError"
        ? failure
        : new Unreachable("The service does not answer.");
    });
    if (response.ok) return response;
    if (response.status !== 401) throw await problem(response);
    // Another request may have got a new key while this one was under way.
    if (key === sessionStorage.getItem(KEY)) await (asking ??= askForKey(key !== null));
  }
}

export const call = async (path, options) => (await request(path, options)).json();

async function problem(response) {
  const body = await response.json().catch(() => ({}));
  const Failure = response.status > 501 ? Unreachable : Error;
  return new Failure(body.detail ?? `The service answered with status ${response.status}.`);
}

async function askForKey(refused) {
  const dialog = byId("key-dialog");
  byId("key-hint").textContent = refused
    ? "That key was refused. Try another."
    : "It is kept in this tab only, until you close it.";
  byId("key").value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  asking = null;
  if (!dialog.returnValue) throw new Error("An API key is needed. Reload the page to enter one.");
  sessionStorage.setItem(KEY, byId("key").value.trim());
}

/** A link cannot carry the key, so the file is fetched and then handed to the browser. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
