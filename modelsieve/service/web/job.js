// Step 3: watch a job, and show its report.

import { Unreachable, call, download, request } from "./api.js";
import { attempt, button, byId, element, fill, latestOnly } from "./dom.js";

const RETRY_MILLISECONDS = 2000;

const newest = latestOnly();
const report = byId("report").attachShadow({ mode: "open" });

export async function watch(job) {
  const signal = newest();
  const path = `v1/jobs/${job.id}`;
  for (const node of [report, byId("summary"), byId("downloads")]) fill(node);
  byId("result").hidden = false;
  byId("result-title").focus({ preventScroll: true });
  byId("cancel").onclick = () =>
    attempt("result", () => request(`${path}/cancel`, { method: "POST" }));
  showStatus(job);
  byId("result").scrollIntoView();

  await attempt("result", async () => {
    while (isActive(job)) job = await poll(path, job, signal);
    if (job.status === "failed") throw new Error(job.error.detail);
    if (job.status === "succeeded") await showResult(path, job, signal);
  });
}

const isActive = ({ status }) => status === "queued" || status === "running";

async function poll(path, job, signal) {
  try {
    job = await call(path, { headers: { Prefer: "wait=1" }, signal });
    showStatus(job);
  } catch (failure) {
    // A job outlives a restart of the service, so keep asking.
    if (!(failure instanceof Unreachable)) throw failure;
    byId("status").textContent = "The service does not answer. Trying again…";
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
  return job;
}

function showStatus(job) {
  const share = job.progress?.done / job.progress?.total;
  byId("running").hidden = !isActive(job);
  if (share > 0) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
  byId("status").textContent = {
    queued: "Waiting for a worker…",
    running: share > 0 ? `Running: ${Math.floor(100 * share)}%` : "Running…",
    succeeded: "Drawing the report…",
    failed: "The job failed.",
    cancelled: "Cancelled.",
  }[job.status];
}

async function showResult(path, job, signal) {
  const saver = (text, tail, name, label = text) =>
    button(text, () => attempt("result", () => download(path + tail, `${job.kind}-${name}`)), {
      "aria-label": label,
    });
  fill(
    byId("downloads"),
    saver("Save the report", "/report", "report.html"),
    saver("All tables as Excel", "/tables.xlsx", "tables.xlsx"),
    saver("Result as JSON", "", "job.json"),
    button("Print", () => print()),
  );

  // The sentences come at once, the charts a moment later.
  const { sentences } = await call(`${path}/summary`, { signal });
  fill(
    byId("summary"),
    sentences.map((sentence) => element("p", {}, sentence)),
  );
  showReport(await (await request(`${path}/report`, { signal })).text());
  fill(byId("summary"));
  byId("status").textContent = "";

  const offered = [
    ["table", job.tables, ["csv", "json"]],
    ["chart", job.charts, ["png", "svg"]],
  ];
  for (const [part, names, formats] of offered) {
    for (const name of names) {
      const savers = formats.map((format) =>
        saver(
          format.toUpperCase(),
          `/${part}s/${name}.${format}`,
          `${name}.${format}`,
          `Save ${name}.${format}`,
        ),
      );
      for (const node of savers) node.part = "save";
      report.getElementById(`${part}-${name}`)?.prepend(element("div", { part: "savers" }, savers));
    }
  }
  byId("result").scrollIntoView();
}

/** In a shadow root the report keeps its own styles, and scrolls and prints with the page. */
function showReport(html) {
  const [tag, css] = html.match(/<style>(.*?)<\/style>/s);
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`${css} .report { max-width: none; padding-inline: 0; }`);
  report.adoptedStyleSheets = [sheet];
  fill(
    report,
    new DOMParser().parseFromString(html.replace(tag, ""), "text/html").querySelector("article"),
  );
}
