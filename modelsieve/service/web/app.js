// Draws the view that the address names. Each is made anew from the service, so none goes stale.

import { Unauthorized, hasKey } from "./api.js";
import { button, element, fill, heading, link } from "./dom.js";
import { here, href, redraw } from "./navigation.js";
import { acceptDrops } from "./parts/files.js";
import { loadReference } from "./schema.js";
import { analysisView } from "./views/analysis.js";
import { batchView } from "./views/batch.js";
import { homeView } from "./views/home.js";
import { jobView } from "./views/job.js";
import { keyView } from "./views/key.js";
import { predictView } from "./views/predict.js";
import { questionsView } from "./views/questions.js";
import { whileStarting } from "./views/starting.js";
import { tableView } from "./views/table.js";

const root = document.getElementById("view");
let leaving;

function viewOf(place) {
  if ("key" in place) return keyView;
  if (place.job) return "predict" in place ? predictView : jobView;
  if (place.batch) return batchView;
  if (place.ask) return analysisView;
  if (place.table) return "ask" in place ? questionsView : tableView;
  return homeView;
}

async function draw(view = viewOf(here())) {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const place = here();
  document.querySelector("dialog")?.close();
  root.inert = true;
  delete root.dataset.place;
  const loaded = loadReference();
  whileStarting(loaded, (waiting) => signal.aborted || (fill(root, waiting).inert = false));
  const node = await loaded
    .then(() => view(place, signal))
    .catch((failure) => (failure instanceof Unauthorized ? keyView(place) : failureView(failure)));
  if (signal.aborted) return;

  fill(root, node).inert = false;
  root.dataset.place = location.hash;
  document.getElementById("key-link").hidden = !hasKey();
  const title = root.querySelector("h1");
  document.title = `${title.textContent} · modelsieve`;
  (root.querySelector("[autofocus]") ?? title).focus({ preventScroll: true });
  scrollTo(0, 0);
}

const failureView = ({ message }) =>
  element(
    "main.narrow.panel",
    heading("This cannot be shown"),
    element("p.error", message),
    element("div.actions", button("Try again", redraw), link("Go to the tables", href(), "button")),
  );

addEventListener("hashchange", () => draw());
addEventListener("unauthorized", () => draw(keyView));
acceptDrops();
draw();
