// The stored tables and the bundled examples.

import { NotFound, call, everything, route } from "./api.js";
import { NO_TABLE } from "./kinds.js";

export const isExample = (id) => id.startsWith("example-");
export const getTable = (id) => (id === NO_TABLE ? null : call(route("datasets", id)));
export const getExamples = async () => (await call(route("examples"))).items;

/** The ids under which a table has been run on: its own, and those of its earlier readings. */
export const readingsOf = (table) => [table.id, ...(table.upload?.earlier ?? [])];

/** The table or its latest reading. Null also for one that was deleted, whose runs outlast it. */
export async function findTable(id) {
  try {
    return await getTable(id);
  } catch (failure) {
    if (!(failure instanceof NotFound)) throw failure;
    const tables = await everything(route("datasets"));
    return tables.find((table) => readingsOf(table).includes(id)) ?? null;
  }
}

/** The uploads, newest first, and then the examples. */
export async function allTables() {
  const examples = (await getExamples()).map(({ id }) => getTable(id));
  return [...(await everything(route("datasets"))), ...(await Promise.all(examples))];
}
