// The form of one job or batch: it keeps its draft, previews the service's choices, and runs.

import { call, route } from "../api.js";
import { element, fill } from "../dom.js";
import { keepDraft } from "../drafts.js";
import { attempt, errorLine } from "../failures.js";
import { objectForm } from "../forms/form.js";
import { repeatForm } from "../forms/repeat.js";
import { sendingForm } from "../forms/submission.js";
import { NO_TABLE, kindOf, tableOf } from "../kinds.js";
import { go } from "../navigation.js";
import { placeOf } from "../runs.js";
import { duration } from "../words.js";
import { codePanel } from "./code.js";

const CHECK_AFTER_MILLISECONDS = 400;
const MOST_CELLS_TO_CHECK = 5e6;

/** `load` fills it from a draft. `models` are the jobs that a prediction can use. */
export function analysisForm(kind, table, models, signal) {
  const [fields, options] = [element("div.main"), element("div")];
  const [submit, error] = [element("button.primary", { id: "run" }), errorLine()];
  const estimate = element("span.hint.estimate");
  const code = codePanel(loadJson);
  let form, repeat, filled, timer, checking;

  const context = {
    table,
    columns: table?.columns ?? [],
    fixed: { dataset: table?.id },
    stored: { job: models },
    filled: () => filled,
    suggest,
  };

  function load(draft) {
    form = objectForm(kind.schema, draft.spec, context, {
      apart: true,
      varied: () => repeat.get().each ?? {},
    });
    repeat = repeatForm(kind.schema, draft.repeat, context);
    sending.forget();
    fill(fields, form.node);
    fill(options, form.more, repeat.node);
    changed();
  }

  /** Whatever the form could not show is refused, so that it is not dropped unseen. */
  function loadJson(spec) {
    const own = { kind: form.get().kind, dataset: table?.id };
    const whole = { ...own, ...spec };
    if (kindOf(whole) !== kind || tableOf(whole) !== tableOf(own))
      throw new Error("This form is for another kind of analysis, or another table.");
    const unknown = Object.keys(spec ?? {}).find(
      (name) => !Object.hasOwn(kind.schema.properties, name),
    );
    if (unknown) throw new Error(`There is no option “${unknown}”.`);
    load({ spec: whole, repeat: repeat.get() });
  }

  function request() {
    const [spec, { by, each }] = [form.get(), repeat.get()];
    return by || each ? [route("batches"), { spec, by, each }] : [route("jobs"), spec];
  }

  function changed() {
    filled = undefined;
    repeat.refresh();
    form.refresh();
    const [spec, [path, body]] = [form.get(), request()];
    code.show(spec, path, body);
    keepDraft(table?.id ?? NO_TABLE, kind, { spec, repeat: repeat.get() });
    fill(submit, body.spec ? "Run the batch" : "Run");
    fill(estimate);
    clearTimeout(timer);
    checking?.abort();
    if (!body.spec && !(table?.n_rows * table?.columns.length > MOST_CELLS_TO_CHECK))
      timer = setTimeout(() => preview(spec), CHECK_AFTER_MILLISECONDS);
  }

  const check = (spec, stop) => call(route("jobs", "check"), { json: spec, signal: stop });

  /** Shows what the service would choose. A half-filled form is no mistake yet. */
  async function preview(spec) {
    checking = new AbortController();
    const answer = await check(spec, AbortSignal.any([signal, checking.signal])).catch(() => null);
    if (!answer) return;
    filled = answer.spec;
    form.refresh();
    const seconds = answer.estimated_seconds;
    fill(estimate, `Takes ${seconds < 1 ? "" : "about "}${duration(seconds)}`);
  }

  /** What the service would take for the field at `path`, if it were left out. */
  async function suggest(...path) {
    const spec = form.get();
    delete path.slice(0, -1).reduce((part, name) => part[name], spec)[path.at(-1)];
    let found;
    const ask = async () =>
      (found = path.reduce((part, name) => part[name], (await check(spec, signal)).spec));
    await attempt(ask, sending.refuse);
    return found;
  }

  async function send([path, json]) {
    go(placeOf(await call(path, { json, signal })));
  }

  const bar = element("div.run", submit, estimate, element("span.hint.shortcut", "Ctrl+Enter"));
  const read = () => {
    if (!code.apply()) throw new Error("The JSON below cannot be used.");
    return request();
  };
  const set = (chosen) => load({ spec: { ...form.get(), ...chosen }, repeat: repeat.get() });
  const sending = sendingForm(
    { schema: kind.schema, table, read, set, send, submit, error },
    fields,
    error,
    bar,
    options,
    code.node,
  );
  for (const part of [fields, options]) part.addEventListener("input", changed);
  return { node: sending.node, load };
}
