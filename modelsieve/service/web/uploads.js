// Sending a file to the service, and keeping hold of it so that it can be read differently.

import { Unreachable, call, route } from "./api.js";

/** By table: `{file, options}`, for the uploads of this visit. */
export const sources = new Map();

export async function upload(file, options, signal) {
  const table = await call(route("datasets"), {
    method: "POST",
    body: file,
    headers: { "Content-Type": "application/octet-stream" },
    query: { ...options, name: file.name },
    signal,
  }).catch(async (failure) => {
    throw failure instanceof Unreachable && !(await isReadable(file))
      ? new StaleFile(file)
      : failure;
  });
  sources.set(table.id, { file, options });
  return table;
}

/** A browser may not read a file that has changed since it was chosen. */
class StaleFile extends Error {
  constructor({ name }) {
    super(`${name} has changed since you chose it. Choose it again to read what it holds now.`);
  }
}

const isReadable = (file) =>
  (file.size ? file.slice(0, 1) : file).arrayBuffer().then(Boolean, () => false);
