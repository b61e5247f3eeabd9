// A job's report inside the page, with buttons that save each of its tables and charts.

import { download, request } from "../api.js";
import { element, labelled } from "../dom.js";
import { actionButton } from "../failures.js";
import { routeOf } from "../runs.js";

const FORMATS = { table: ["csv", "json"], chart: ["png", "svg"] };

/** In a shadow root the report keeps its own styles, and scrolls and prints with the page. */
export async function reportOf(job, error, signal) {
  const html = await (await request(routeOf(job, "report"), { signal })).text();
  const [tag, css] = html.match(/<style>(.*?)<\/style>/s);
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`${css} .report { max-width: none; padding: 0; }`);
  const host = element("div", { id: "report" });
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [sheet];
  const page = new DOMParser().parseFromString(html.replace(tag, ""), "text/html");
  root.append(page.querySelector("article"));

  for (const [part, formats] of Object.entries(FORMATS)) {
    for (const name of job[`${part}s`]) {
      const figure = root.getElementById(`${part}-${name}`);
      const savers = formats.map((format) => saver(job, part, `${name}.${format}`, error));
      figure?.querySelector(".tools").append(element("div", { part: "savers" }, savers));
    }
  }
  root.addEventListener("click", followAnchor);
  return host;
}

function saver(job, part, file, error) {
  const save = () => download(routeOf(job, `${part}s`, file), `${job.kind}-${file}`);
  const node = actionButton(file.split(".").pop().toUpperCase(), save, error);
  node.part = "save";
  return labelled(node, `Save ${file}`);
}

/** The address is the page's own, so a link within the report only scrolls. */
function followAnchor(event) {
  const anchor = event.target.closest('a[href^="#"]');
  if (!anchor) return;
  event.preventDefault();
  event.currentTarget.getElementById(anchor.hash.slice(1))?.scrollIntoView();
}
