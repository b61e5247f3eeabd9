// The stored tables and the bundled examples.

import { NotFound, call, everything, route } from "./api.js";
import { NO_TABLE } from "./kinds.js";

export const isExample = (id) => id.startsWith("example-");
export const getTable = (id) => (id === NO_TABLE ? null : call(route("datasets", id)));
export const getExamples = async () => (await call(route("examples"))).items;

/** Null also for a table that was deleted, whose runs outlast it. */
export async function findTable(id) {
  try {
    return await getTable(id);
  } catch (failure) {
    if (failure instanceof NotFound) return null;
    throw failure;
  }
}

/** The uploads, newest first, and then the examples. */
export async function allTables() {
  const examples = (await getExamples()).map(({ id }) => getTable(id));
  return [...(await everything(route("datasets"))), ...(await Promise.all(examples))];
}
