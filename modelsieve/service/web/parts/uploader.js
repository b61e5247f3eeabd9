// Uploading files. Each has a card that says how it fares, which outlasts the view.

import { button, element, fill, labelled, link } from "../dom.js";
import { attempt } from "../failures.js";
import { go, href } from "../navigation.js";
import { upload } from "../uploads.js";
import { dropZone } from "./files.js";
import { readingForm } from "./reading.js";

/** Where the cards of unfinished uploads go when their view is left. */
export const tray = document.getElementById("tray");

/** `placeFor(table)` says where an upload leads. The page goes there if it was the only one. */
export function uploader(title, placeFor, signal) {
  const list = element("div.uploads");
  const cards = new Set();
  const shown = () => [...cards].filter(({ node }) => node.isConnected);
  let queue = Promise.resolve();

  function arrive(card, place) {
    if (signal.aborted || shown().length > 1) return;
    card.node.remove();
    go(place);
  }

  function take(files) {
    for (const file of files) {
      // A corrected file takes the refused one's place, and so the options that were set for it.
      const refused = shown().filter(({ state }) => state === "refused");
      const isOnly = files.length === 1 && refused.length === 1;
      let card = isOnly ? refused[0] : refused.find((other) => other.file.name === file.name);
      if (!card) {
        cards.add((card = uploadCard(placeFor, arrive)));
        list.append(card.node);
      }
      card.expect(file);
      queue = queue.then(card.read);
    }
  }

  signal.addEventListener("abort", () => {
    for (const { node, state } of shown()) if (state === "reading") tray.append(node);
  });
  return element("div.uploader", dropZone(title, take), list);
}

function uploadCard(placeFor, arrive) {
  const [status, body] = [element("h2", { role: "status" }), element("div")];
  const closer = labelled(
    button("×", () => node.remove(), "quiet"),
    "Dismiss",
  );
  const node = element("section.panel.upload", element("header", status, closer), body);
  const card = { node, expect, read: () => attempt(send, refuse) };
  const form = readingForm({}, () => {
    expect(card.file);
    return card.read();
  });

  function show(state, title, ...content) {
    card.state = state;
    closer.hidden = state === "reading";
    fill(status, title);
    fill(body, content);
  }

  function expect(file) {
    card.file = file;
    show("reading", `Reading ${file.name}…`);
  }

  async function send() {
    const table = await upload(card.file, form.get());
    const place = await placeFor(table);
    const opener = link(table.name, href(place));
    opener.onclick = () => node.remove();
    show("ready", [opener, " is ready"]);
    arrive(card, place);
  }

  function refuse(failure) {
    const hint = "Change how it is read. Or correct it and drop it again: these options stay.";
    show("refused", `${card.file.name} was not read`, element("p.about", hint), form.node);
    form.refuse(failure);
  }
  return card;
}
