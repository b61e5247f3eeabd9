// The start: upload a file, or open an earlier table, an example or a recent run.

import { everything, route } from "../api.js";
import { button, element, fill, labelled } from "../dom.js";
import { NO_TABLE } from "../kinds.js";
import { href } from "../navigation.js";
import { runList } from "../parts/history.js";
import { uploader } from "../parts/uploader.js";
import { getExamples } from "../tables.js";
import { capitalised, grouped, moment, size } from "../words.js";

const AT_FIRST = 10;

export async function homeView(_, signal) {
  const [tables, examples] = await Promise.all([everything(route("datasets")), getExamples()]);
  const card = (title, about, place) =>
    element("a.card", { href: href(place) }, element("strong", title), element("span", about));
  const cards = [
    examples.map(({ id, name, description }) =>
      card(capitalised(name), description, { table: id }),
    ),
    card("Simulations", "Test a method on data drawn from a known model.", {
      table: NO_TABLE,
      ask: "",
    }),
  ];
  return element(
    "main.home",
    element(
      "header.hero",
      element("h1", { tabIndex: -1 }, "Which variables matter?"),
      element("p", "Bring a table. Find the model to use, and how far to trust that choice."),
    ),
    uploader("Drop a file here, or browse", ({ id }) => ({ table: id }), signal),
    element("section", element("h2", "Or try an example"), element("div.cards.examples", cards)),
    element(
      "div.shelves",
      element("section.panel", element("h2", "Your tables"), tableList(tables)),
      element(
        "section.panel",
        element("h2", "Recent runs"),
        runList({}, signal, "Nothing has been run yet."),
      ),
    ),
  );
}

function tableList(tables) {
  if (!tables.length) return element("p.hint", "What you upload is kept here.");
  const list = element("ol.runs.tables");
  const filter = element("input", { type: "search", placeholder: "Find a table", oninput: draw });
  let most = AT_FIRST;
  const all = button("", showAll, "quiet");
  const item = (table) =>
    element(
      "li",
      element(
        "a",
        { href: href({ table: table.id }) },
        element("strong", table.name),
        element("span.when", size(table), element("time", moment(table.created_at))),
      ),
    );
  function showAll() {
    most = Infinity;
    draw();
  }
  function draw() {
    const found = tables.filter(({ name }) =>
      name.toLowerCase().includes(filter.value.toLowerCase()),
    );
    fill(list, found.slice(0, most).map(item));
    fill(all, `Show all ${grouped(found.length)}`).hidden = found.length <= most;
  }
  draw();
  return element("div", tables.length > AT_FIRST && labelled(filter, "Find a table"), list, all);
}
