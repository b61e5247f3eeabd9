// Reading a file again with other options, or after it has been corrected.

import { element, fill } from "../dom.js";
import { simpleForm } from "../forms/submission.js";
import { querySchema } from "../schema.js";
import { upload } from "../uploads.js";
import { dropZone } from "./files.js";

/** `source` is `{file, options}` if the file is still at hand. `done` gets the new table. */
export function readingForm({ file, options = {} } = {}, done, signal) {
  async function read(chosen) {
    if (!file)
      throw new Error("Choose the file first: a browser keeps none once the page is left.");
    await done(await upload(file, chosen, signal));
  }
  const context = { fixed: { name: undefined } };
  const form = simpleForm(querySchema("/v1/datasets"), options, context, "Read again", read);
  const title = file ? "Corrected the file? Choose it again" : "Choose the file again";
  const chooser = dropZone(
    title,
    (chosen) => {
      file = chosen;
      form.node.requestSubmit();
    },
    "It is read with the options below.",
  );
  return element("div.reading", chooser, form.node);
}

/** A drop zone that uploads. If the file is refused, it offers the reader's options. */
export function uploader(title, done, signal) {
  const retry = element("div");
  async function take(file) {
    fill(retry);
    try {
      await done(await upload(file, {}, signal));
    } catch (failure) {
      const again = readingForm({ file }, done, signal);
      fill(retry, element("section.panel", element("h2", `Read ${file.name} differently`), again));
      throw failure;
    }
  }
  return element("div.uploader", dropZone(title, take), retry);
}
