// Sending a file to the service, and keeping hold of it so that it can be read differently.

import { Unreachable, call, route } from "./api.js";

/** Each table's file, for the uploads of this visit. */
export const sources = new Map();

/** Two sheets of one workbook get two names. */
export const nameFor = ({ name }, { sheet }) => (sheet ? `${name} (${sheet})` : name).slice(-200);

/** It goes on when the view changes. */
export async function upload(file, options) {
  const table = await call(route("datasets"), {
    method: "POST",
    body: file,
    headers: { "Content-Type": "application/octet-stream" },
    query: { ...options, name: nameFor(file, options) },
  }).catch(async (failure) => {
    throw failure instanceof Unreachable && !(await isReadable(file))
      ? new StaleFile(file)
      : failure;
  });
  sources.set(table.id, file);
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
