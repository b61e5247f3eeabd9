// A table on screen, a page of rows and columns at a time.

import { button, element, fill, labelled } from "../dom.js";
import { attemptIn, errorLine } from "../failures.js";
import { typed } from "../forms/inputs.js";
import { parseNumber } from "../forms/numbers.js";
import { grouped, rounded, textOf } from "../words.js";

const ROWS = 15;
const COLUMNS = 100;

/** `columns` are `{name, heading, type, note, text}`, and `rowsAt(offset, limit)` gives the rows. */
export async function grid(columns, nRows, rowsAt) {
  const frame = element("div.grid", { tabIndex: 0, role: "group", ariaLabel: "The table's rows" });
  const error = errorLine();
  let latest;

  async function draw() {
    const [top, left] = [down.start(), across.start()];
    const asked = (latest = rowsAt(top, ROWS));
    const rows = await asked;
    if (asked !== latest) return;
    const shown = columns.slice(left, left + COLUMNS);
    const cell = (row, { name, type, text = textOf }) =>
      row[name] == null ? element(`td.${type}.blank`, "–") : element(`td.${type}`, text(row[name]));
    const line = (row, at) =>
      element(
        "tr",
        element("th", { scope: "row" }, grouped(top + at + 1)),
        shown.map((column) => cell(row, column)),
      );
    const title = ({ name, heading = name, type, note }) =>
      element(`th.${type}`, { scope: "col", title: heading }, heading, note && element("small", note));
    const head = element("tr", element("th", { ariaLabel: "Row" }), shown.map(title));
    fill(frame, element("table", element("thead", head), element("tbody", rows.map(line))));
  }

  const redraw = () => attemptIn(error, draw);
  const down = pager("row", nRows, ROWS, redraw);
  const across = pager("column", columns.length, COLUMNS, redraw);
  await draw();
  return element("div", frame, element("div.pagers", down.node, across.node), error);
}

/** The same for rows that are all at hand, with fractions cut to the digits worth reading. */
export function gridOf(rows, columns) {
  const isNumeric = ({ name }) => rows.some((row) => typeof row[name] === "number");
  return grid(
    columns.map((column) => ({ type: isNumeric(column) ? "number" : "text", text: rounded, ...column })),
    rows.length,
    async (offset, limit) => rows.slice(offset, offset + limit),
  );
}

function pager(noun, total, size, changed) {
  let start = 0;
  const from = typed(1, { parse: (text) => parseNumber(text, { type: "integer" }) });
  const rest = element("span");
  const back = labelled(
    button("‹", () => show(start - size)),
    `Earlier ${noun}s`,
  );
  const next = labelled(
    button("›", () => show(start + size)),
    `Later ${noun}s`,
  );

  function say() {
    from.node.value = grouped(start + 1);
    rest.textContent = `to ${grouped(Math.min(start + size, total))} of ${grouped(total)}`;
    [back.ariaDisabled, next.ariaDisabled] = [start === 0, start + size >= total];
  }
  function show(wanted) {
    if (wanted < total) start = Math.max(wanted, 0);
    say();
    changed();
  }
  from.node.onchange = () => show(Math.min(Math.floor(from.get()), total) - 1);
  labelled(from.node, `First ${noun} shown`);
  say();
  const title = noun === "row" ? "Rows" : "Columns";
  return {
    node: total > size && element("div.pager", title, from.node, rest, back, next),
    start: () => start,
  };
}
