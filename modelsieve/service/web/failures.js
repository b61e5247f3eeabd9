// Where an action's failure is shown.

import { Unauthorized } from "./api.js";
import { button, element, fill } from "./dom.js";
import { prose } from "./words.js";

export const errorLine = () => element("p.error", { role: "alert" });

/** Run an action. `show` gets its failure, unless the page has moved on. */
export async function attempt(action, show) {
  try {
    await action();
  } catch (failure) {
    if (failure instanceof Unauthorized) dispatchEvent(new Event("unauthorized"));
    else if (failure.name !== "AbortError") show(failure);
  }
}

/** The same, with the failure in `line`, in place of any earlier one. */
export function attemptIn(line, action) {
  fill(line);
  return attempt(action, ({ message }) =>
    fill(line, prose(message)).scrollIntoView({ block: "nearest" }),
  );
}

/** Calls `action` unless `node` is still busy with the call before. It keeps the focus. */
export async function whileBusy(node, action) {
  if (node.ariaBusy) return;
  node.ariaBusy = true;
  try {
    await action();
  } finally {
    node.ariaBusy = null;
  }
}

/** A button for a slow action, whose failure is shown in `line`. */
export function actionButton(text, action, line, style) {
  const node = button(text, () => whileBusy(node, () => attemptIn(line, action)), style);
  return node;
}
