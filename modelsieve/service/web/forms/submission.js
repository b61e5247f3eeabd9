// Sending a form, and showing each refusal at the field that it is about.

import { element, fill } from "../dom.js";
import { attempt, errorLine, whileBusy } from "../failures.js";
import { wordsIn } from "../schema.js";
import { capitalised, prose } from "../words.js";
import { objectForm } from "./form.js";
import { remedies } from "./remedies.js";

// The service opens each fault with its field, as in `design.coefficients[2]: ...`.
const FAULT = /(?:^|(?<=[.?] ))([a-z_]+(?:\.\w+|\[\d+\])*): /g;

/**
 * A `<form>` that calls `send` once `read` finds no mistake in it. Ctrl+Enter sends it too.
 * With `set`, which puts options into it, a refusal's remedies become buttons.
 */
export function sendingForm({ schema, table, read, set, send, submit, error }, ...children) {
  const node = element("form", { noValidate: true }, children);
  let refusals = [];
  const forget = () => refusals.splice(0).forEach((line) => fill(line));
  function mend(options) {
    set(options);
    node.requestSubmit();
  }
  function refuse({ message, problem }) {
    const offer = set && remedies(problem, schema, table, mend);
    forget();
    refusals = showRefusal(node, error, (set && problem?.cause) || message, wordsIn(schema));
    if (offer) refusals.at(-1).append(offer);
  }
  node.onsubmit = (event) => {
    event.preventDefault();
    for (const line of node.querySelectorAll(".error")) fill(line);
    const action = async () => {
      const value = read();
      if (!showMistakes(node)) await send(value);
    };
    whileBusy(submit, () => attempt(action, refuse));
  };
  node.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) node.requestSubmit();
  };
  node.addEventListener("input", ({ target }) => {
    // What mends a refusal is often another field than the one that it stands at.
    forget();
    for (let row = target; (row = row.parentElement?.closest(".field"));) fill(errorOf(row));
  });
  return { node, refuse, forget };
}

/** The usual case: one object, and one button. */
export function simpleForm(schema, value, context, verb, send) {
  const [fields, submit, error] = [element("div"), element("button.primary", verb), errorLine()];
  let form;
  function load(start) {
    form = objectForm(schema, start, context, { apart: true });
    fill(fields, form.node, form.more);
    form.refresh();
  }
  const read = () => form.get();
  const set = (options) => load({ ...read(), ...options });
  const sending = sendingForm(
    { schema, table: context.table, read, set, send, submit, error },
    error,
    fields,
    element("div.actions", submit),
  );
  sending.node.addEventListener("input", () => form.refresh());
  load(value);
  return { ...sending, get: read };
}

const errorOf = (row) => row.querySelector(":scope > .error");

function showMistakes(root) {
  const invalid = [...root.querySelectorAll("input:invalid")].filter(
    (input) => !input.closest("[hidden], .builder"),
  );
  for (const input of invalid) fill(errorOf(input.closest(".field")), input.validationMessage);
  if (invalid.length) reveal(invalid[0].closest(".field"), invalid[0]);
  return invalid.length > 0;
}

/** Returns the lines that it wrote in. */
function showRefusal(root, line, message, wordsFor) {
  const faults = [...message.matchAll(FAULT)]
    .map((match) => ({ match, row: rowAt(root, match[1]) }))
    .filter(({ row }) => row);
  fill(line, prose(message.slice(0, faults[0]?.match.index), wordsFor));
  faults.forEach(({ match, row }, at) => {
    const reason = message.slice(match.index + match[0].length, faults[at + 1]?.match.index);
    errorOf(row).append(...prose(capitalised(reason), wordsFor));
  });
  if (faults.length) reveal(faults[0].row);
  else line.scrollIntoView({ block: "nearest" });
  return [line, ...faults.map(({ row }) => errorOf(row))];
}

/** The innermost field in view that a path leads through. */
function rowAt(root, path) {
  let [scope, row] = [root, undefined];
  for (const step of path.replace(/^spec\./, "").match(/\w+/g)) {
    const inside = [
      ...scope.querySelectorAll(/^\d/.test(step) ? ".item" : `[data-field="${step}"]`),
    ];
    const own = inside.filter(
      (node) => !scope.contains(enclosing(node)) || enclosing(node) === scope,
    );
    scope = own[/^\d/.test(step) ? step : 0];
    if (!scope || scope.hidden) break;
    if (scope.matches(".field")) row = scope;
  }
  return row;
}

const enclosing = (node) => node.parentElement.closest(".field, .item");

function reveal(row, control) {
  for (let part = row; (part = part.parentElement?.closest("details"));) part.open = true;
  const controls = [...row.querySelectorAll("input, select")];
  (control ?? controls.find((node) => node.checkVisibility()))?.focus({ preventScroll: true });
  errorOf(row).scrollIntoView({ block: "center" });
}
