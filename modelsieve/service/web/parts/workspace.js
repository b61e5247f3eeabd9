// The frame around every view of one table: where to go, and its history.

import { element } from "../dom.js";
import { NO_TABLE } from "../kinds.js";
import { here, href } from "../navigation.js";
import { readingsOf } from "../tables.js";
import { size } from "../words.js";
import { runList } from "./history.js";

const WIDE = matchMedia("(min-width: 60rem)");

/** `table` is null for simulations, and where it was deleted: a run still knows its `name`. */
export function workspace({ table, id: given, name }, signal, ...content) {
  const id = table?.id ?? given;
  const place = here();
  const tab = (text, to, isHere) =>
    element("a", { href: href(to), ariaCurrent: place.table && isHere ? "page" : undefined }, text);
  const about = table
    ? size(table)
    : id === NO_TABLE
      ? "These need no table"
      : "This table was deleted";
  const tabs = element(
    "nav.tabs",
    { ariaLabel: "This table" },
    table && tab("Data", { table: id }, !("ask" in place)),
    (table || id === NO_TABLE) && tab("New analysis", { table: id, ask: "" }, "ask" in place),
  );
  const history = element(
    "details.history",
    { open: WIDE.matches },
    element("summary", "History"),
    runList({ datasets: table ? readingsOf(table) : [id] }, signal, "Nothing has been run yet."),
  );
  const title = element("h2", table?.name ?? name ?? "Simulations");
  const side = element(
    "aside",
    element("div.subject", title, element("p.hint", about)),
    tabs,
    history,
  );
  return element("div.workspace", side, element("main.panel", content));
}
