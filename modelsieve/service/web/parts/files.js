// Choosing a file, or dropping one on the page.

import { element } from "../dom.js";

const FORMATS = "CSV, Excel, ODS, Parquet, Stata, SPSS, MATLAB or JSON";

/** A place to drop files or browse for them. `take` gets a list. */
export function dropZone(title, take, { hint = FORMATS, multiple = true } = {}) {
  const input = element("input.unseen", { type: "file", multiple });
  const zone = element("label.drop", input, element("strong", title), element("span.hint", hint));
  zone.receive = take;
  input.onchange = () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  };
  return zone;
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
    zone()?.receive([...event.dataTransfer.files]);
  };
}
