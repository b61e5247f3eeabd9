// Choosing a file, or dropping one on the page.

import { element, fill } from "../dom.js";
import { attemptIn, errorLine } from "../failures.js";

const FORMATS = "CSV, Excel, ODS, Parquet, Stata, SPSS, MATLAB or JSON";

/** A place to drop a file or browse for one. It says so while `take` is at work on it. */
export function dropZone(title, take, hint = FORMATS) {
  const [status, error] = [element("strong", { role: "status" }, title), errorLine()];
  const input = element("input.unseen", { type: "file" });
  const zone = element("label.drop", input, status, element("span.hint", hint));
  zone.receive = async (file) => {
    fill(status, `Reading ${file.name}…`);
    zone.ariaBusy = true;
    await attemptIn(error, () => take(file));
    zone.ariaBusy = null;
    fill(status, title);
  };
  input.onchange = () => {
    if (input.files.length) zone.receive(input.files[0]);
    input.value = "";
  };
  return element("div", zone, error);
}

/** The whole page takes a drop: a near miss would make the browser leave for the file. */
export function acceptDrops() {
  const zone = () => [...document.querySelectorAll(".drop")].find((node) => node.checkVisibility());
  document.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.dataTransfer.dropEffect = zone() ? "copy" : "none";
    zone()?.classList.add("over");
  };
  document.ondragleave = () => zone()?.classList.remove("over");
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    zone()?.classList.remove("over");
    zone()?.receive(event.dataTransfer.files[0]);
  };
}
