// What the page waits for while the service starts.

import { address } from "../api.js";
import { element, heading } from "../dom.js";

const LOOK_MILLISECONDS = 700;

/** Until `ready` settles, `show` gets a view whenever the service says that it is starting. */
export async function whileStarting(ready, show) {
  let isSettled = false;
  ready.catch(() => {}).then(() => (isSettled = true));
  const [status, bar] = [element("p", { role: "status" }), element("progress")];
  bar.ariaLabel = "Progress";
  const view = element(
    "main.narrow.panel",
    heading("The service is starting"),
    element("div.waiting", bar),
    status,
    element(
      "p.hint",
      "Only the first start after an install or an upgrade compiles, which can take a minute or " +
        "two. This page goes on by itself.",
    ),
  );
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, LOOK_MILLISECONDS));
    if (isSettled) return;
    const { type, detail } = await fetch(address("readyz"))
      .then((response) => response.json())
      .catch(() => ({}));
    if (isSettled || type !== "urn:modelsieve:starting") continue;
    const [, done, total] = detail.match(/(\d+) of (\d+)/) ?? [];
    if (total) bar.value = done / total;
    else bar.removeAttribute("value");
    if (status.textContent !== detail) status.textContent = detail;
    if (!view.isConnected) show(view);
  }
}
