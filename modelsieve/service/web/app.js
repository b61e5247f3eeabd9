// Joins the three steps. The address names the job, so a reload or a link comes back to it.

import { datasetOf, startAnalysis, useDataset, useSpec } from "./analysis.js";
import { call } from "./api.js";
import { openDataset, startData } from "./data.js";
import { attempt } from "./dom.js";
import { watch } from "./job.js";
import { loadReference } from "./schema.js";

async function run(spec) {
  const job = await call("v1/jobs", { json: spec });
  history.replaceState(null, "", `#job=${job.id}`);
  watch(job);
}

async function resume() {
  const id = new URLSearchParams(location.hash.slice(1)).get("job");
  if (!id) return;
  const job = await call(`v1/jobs/${encodeURIComponent(id)}`);
  const dataset = datasetOf(job.spec);
  if (dataset) await openDataset(dataset);
  useSpec(job.spec);
  watch(job);
}

attempt("data", async () => {
  await loadReference();
  startAnalysis(run);
  await startData(useDataset);
  onhashchange = () => attempt("data", resume);
  await resume();
});
