// One kind of analysis, with its form filled from an earlier run, the draft or the example.

import { call, everything, route } from "../api.js";
import { button, heading, link } from "../dom.js";
import { draftOf, keepDraft } from "../drafts.js";
import { kindNamed, kindOf, tableOf } from "../kinds.js";
import { href } from "../navigation.js";
import { analysisForm } from "../parts/analysis.js";
import { workspace } from "../parts/workspace.js";
import { describeRun, requestOf } from "../runs.js";
import { wordsIn } from "../schema.js";
import { getTable } from "../tables.js";
import { moment, prose } from "../words.js";

export async function analysisView({ table: id, ask, fromJob, fromBatch }, signal) {
  const [table, kind] = [await getTable(id), kindNamed(ask)];
  if (!kind) throw new Error(`There is no kind of analysis called “${ask}”.`);
  if (fromJob || fromBatch) {
    const run = await call(fromJob ? route("jobs", fromJob) : route("batches", fromBatch), {
      signal,
    });
    if (requestOf(run).spec) keepDraft(id, kind, requestOf(run));
    // A reload must keep the changes made from here on.
    history.replaceState(null, "", href({ table: id, ask }));
  }
  const models = Object.values(kind.schema.properties).some((field) => field["x-id-of"] === "job");
  const form = analysisForm(kind, table, models ? await storedModels() : [], signal);

  const example = tableOf(kind.example) === id && kind.example;
  // A simulation has no table to start from, so its first form starts from the example.
  const draft = draftOf(id, kind);
  form.load(!table && example && !draft.repeat ? { spec: example } : draft);

  const top = heading(
    kind.title,
    prose(kind.schema.description.split("\n\n")[0], wordsIn(kind.schema)),
    example && button("Fill in the example", () => form.load({ spec: example }), "quiet"),
    button("Clear", () => form.load({ spec: {} }), "quiet"),
  );
  const back = link("← All questions", href({ table: id, ask: "" }), "back");
  return workspace({ id, table }, signal, back, top, form.node);
}

async function storedModels() {
  const jobs = await everything(route("jobs"), { batch: "none" });
  return jobs
    .filter((job) => job.status === "succeeded" && kindOf(job.spec).predicts)
    .map((job) => ({
      id: job.id,
      name: `${describeRun(job).title}, on ${job.dataset_name}, ${moment(job.created_at)}`,
    }));
}
