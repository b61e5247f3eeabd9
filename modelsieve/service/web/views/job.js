// A job: the wait, then its report or why it failed.

import { call, download, route } from "../api.js";
import { button, element, fill, link } from "../dom.js";
import { actionButton } from "../failures.js";
import { kindOf } from "../kinds.js";
import { href } from "../navigation.js";
import { runView } from "../parts/progress.js";
import { reportOf } from "../parts/report.js";
import { routeOf } from "../runs.js";
import { wordsIn } from "../schema.js";
import { prose } from "../words.js";

export async function jobView({ job: id }, signal) {
  return runView(
    await call(route("jobs", id), { signal }),
    signal,
    async (job, { actions, body, error }) => {
      if (job.error) fill(error, prose(job.error.detail, wordsIn(kindOf(job.spec).schema)));
      if (job.status !== "succeeded") return;
      fill(actions, jobActions(job, error));
      // The sentences come at once, the charts a moment later.
      const { sentences } = await call(routeOf(job, "summary"), { signal });
      const summary = element(
        "div.summary",
        sentences.map((sentence) => element("p", sentence)),
      );
      fill(body, summary, element("p.hint", { role: "status" }, "Drawing the report…"));
      fill(body, await reportOf(job, error, signal));
    },
  );
}

function jobActions(job, error) {
  const saver = (text, steps, name, style) =>
    actionButton(text, () => download(routeOf(job, ...steps), name), error, style);
  const model = job.spec.job;
  return [
    kindOf(job.spec).predicts &&
      link("Predict", href({ job: job.id, predict: "" }), "button.primary"),
    model &&
      saver("Save the predictions", ["tables", "predictions.csv"], "predictions.csv", "primary"),
    saver("Save the report", ["report"], `${job.kind}-report.html`),
    saver("Save as Excel", ["tables.xlsx"], `${job.kind}-tables.xlsx`),
    kindOf(job.spec).predicts && saver("Save the model", ["model"], `${job.kind}.model`),
    saver("Save as JSON", [], `${job.kind}-job.json`),
    button("Print", () => print()),
    model &&
      !model.startsWith("example-") &&
      link("Open the model", href({ job: model }), "button"),
  ];
}
