// Predicting from a job's model: for rows that are typed in, or for a whole table or file.

import { call, remove, route } from "../api.js";
import { element, heading, link } from "../dom.js";
import { errorLine } from "../failures.js";
import { objectForm } from "../forms/form.js";
import { choice, segments } from "../forms/inputs.js";
import { sendingForm } from "../forms/submission.js";
import { kindOf, tableOf } from "../kinds.js";
import { go, href } from "../navigation.js";
import { typedRows } from "../parts/rows.js";
import { uploader } from "../parts/uploader.js";
import { workspace } from "../parts/workspace.js";
import { describeRun } from "../runs.js";
import { bodyForms, labelOf, wordsIn } from "../schema.js";
import { allTables, findTable } from "../tables.js";
import { size } from "../words.js";

const [TYPED, STORED, FILE] = ["Type in rows", "A stored table", "A new file"];

export async function predictView({ job: jobId }, signal) {
  const job = await call(route("jobs", jobId), { signal });
  const id = tableOf(job.spec);
  const [table, tables] = await Promise.all([findTable(id), allTables()]);

  const schema = optionsSchema(job);
  const options = objectForm(schema, {}, { fixed: { rows: undefined, dataset: undefined } });
  const rows = await typedRows(job, table);
  const named = (tableId) => tables.find((other) => other.id === tableId);
  const stored = choice(
    tables.map((other) => other.id),
    table?.id,
    {
      text: (tableId) => `${named(tableId).name} (${size(named(tableId))})`,
    },
  );
  async function predictTable(dataset) {
    const json = { kind: "predict", job: jobId, dataset, ...options.get() };
    return { job: (await call(route("jobs"), { json })).id };
  }

  // A file that the model cannot use is not kept.
  const predictUpload = (made) =>
    predictTable(made.id).catch(async (failure) => {
      await remove(route("datasets", made.id));
      throw failure;
    });

  const source = segments([TYPED, STORED, FILE], rows?.isShort ? TYPED : FILE);
  const [submit, error] = [element("button.primary", "Predict"), errorLine()];
  const panels = {
    [TYPED]: rows?.node ?? element("p.hint", "This model reads too many columns to type in."),
    [STORED]: element("label.stored", "Table to predict", stored.node),
  };
  const file = uploader("Drop the file of rows to predict, or browse", predictUpload, signal);
  const form = sendingForm(
    {
      schema,
      submit,
      error,
      read: () => [options.get(), source.get() === TYPED && rows.get()],
      async send([chosen, typed]) {
        if (typed) return rows.predict(typed, chosen, wordsIn(schema), signal);
        const place = await predictTable(stored.get());
        if (!signal.aborted) go(place);
      },
    },
    Object.values(panels),
    options.node,
    error,
    element("div.actions", submit),
  );

  function show() {
    for (const [name, panel] of Object.entries({ ...panels, [FILE]: file }))
      panel.hidden = name !== source.get();
    submit.hidden = source.get() === FILE || (source.get() === TYPED && !rows);
    rows?.forget();
  }
  source.node.oninput = form.node.oninput = show;
  show();

  return workspace(
    { id, table, name: job.dataset_name },
    signal,
    link("← The report", href({ job: jobId }), "back"),
    heading("Predict", `With the model of “${describeRun(job).title}”.`),
    source.node,
    file,
    form.node,
    rows?.answer,
  );
}

/**
 * A job that chose by several criteria offers each one's winner, and their average. Only a time to
 * an event has a horizon, and the interval of a probability is of one kind.
 */
function optionsSchema({ spec, result }) {
  const [schema] = bodyForms("/v1/jobs/{job_id}/predict");
  const { model, horizon, interval, ...properties } = schema.properties;
  if (spec.response?.duration)
    properties.horizon = { ...horizon, title: `Event by (${spec.response.duration})` };
  else if (spec.event == null) properties.interval = interval;
  if (!result?.best) return { properties };
  const { criteria } = kindOf(spec).schema.properties;
  const winners = spec.criteria.map((name) => [name, `Best by ${labelOf(criteria, name)}`]);
  const labels = Object.fromEntries(winners);
  if (result.averaging) labels.average = "Average of all models";
  const chooser = {
    title: model.title,
    enum: Object.keys(labels),
    default: result.default_model ?? spec.criteria[0],
    "x-group": "main",
    "x-labels": labels,
  };
  return { properties: { model: chooser, ...properties } };
}
