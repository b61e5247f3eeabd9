// Choosing columns, and terms made from them.

import { button, count, element, fill } from "./dom.js";
import { announce, choice, flag, labelled } from "./inputs.js";

const MOST_SHOWN = 200;

const BUILDERS = {
  "log of": (column) => ({ log: column }),
  "square of": (column) => ({ power: column, degree: 2 }),
  "cube of": (column) => ({ power: column, degree: 3 }),
  "curve in": (column) => ({ spline: column, df: 4 }),
  "gaps in": (column) => ({ missing: column }),
  "categories of": (column) => ({ factor: column }),
  "interaction of": (column, other) => ({ interact: [column, other] }),
};

function termLabel(term) {
  if (typeof term === "string") return term;
  if ("log" in term) return `log(${term.log})`;
  if ("power" in term) return `${term.power}^${term.degree ?? 2}`;
  if ("spline" in term) return `spline(${term.spline})`;
  if ("missing" in term) return `missing(${term.missing})`;
  if ("factor" in term) return `${term.factor} (categories)`;
  return term.interact.map(termLabel).join(":");
}

const names = (columns) => columns.map((column) => column.name);
const numeric = (columns) => columns.filter(({ type }) => type === "number" || type === "boolean");

export const oneColumn = (columns, value, blank) => choice(names(columns), value, { blank });

/** A column that the service looks for unless it is named, or turned off with `false`. */
export const soughtColumn = (columns, value) =>
  choice([false, ...names(columns)], value, {
    blank: "(look for one)",
    text: (item) => (item === false ? "(none)" : item),
  });

/** A column of numbers or of two labels, or a column's logarithm. */
export function response(columns, value) {
  const offered = columns.filter(({ type }) => type !== "date");
  const column = labelled(
    oneColumn(offered, value?.log ?? value, "Choose…"),
    "response column",
  );
  const logged = flag(value?.log !== undefined);
  const toggle = element("label", { className: "tick" }, logged.node, "take its log");
  return {
    node: element("div", { className: "inline" }, column.node, toggle),
    get: () => (logged.get() && column.get() !== undefined ? { log: column.get() } : column.get()),
  };
}

/**
 * Any of the columns, in the order in which they were ticked, which a nested search follows.
 * `taken` gives the columns that have another role, which "All" leaves out.
 */
export function manyColumns(columns, value, { terms, taken }) {
  const keyOf = JSON.stringify;
  const chosen = new Map((value ?? []).map((term) => [keyOf(term), term]));
  const offered = new Map([...names(columns).map((name) => [keyOf(name), name]), ...chosen]);
  const list = element("div", { className: "ticks columns" });
  const order = element("p", { className: "hint" });
  const filter = element("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    oninput: draw,
  });
  const matching = () =>
    [...offered].filter(([, term]) =>
      termLabel(term).toLowerCase().includes(filter.value.toLowerCase()),
    );

  function summarise() {
    const first = [...chosen.values()].slice(0, 20).map(termLabel).join(", ");
    order.textContent = chosen.size
      ? `${chosen.size} chosen: ${first}${chosen.size > 20 ? ", …" : ""}`
      : "";
  }

  function tick([key, term]) {
    const oninput = ({ target }) => {
      if (target.checked) chosen.set(key, term);
      else chosen.delete(key);
      summarise();
    };
    const box = element("input", { type: "checkbox", checked: chosen.has(key), oninput });
    return element("label", { className: "tick" }, box, termLabel(term));
  }

  function draw() {
    const found = matching();
    const more = found.length - MOST_SHOWN;
    const note =
      more > 0 &&
      element("span", { className: "hint" }, `Filter to see ${count(more, "more column")}.`);
    fill(list, found.slice(0, MOST_SHOWN).map(tick), note);
    summarise();
    announce(list);
  }

  function tickNumeric() {
    const free = new Set(names(numeric(columns))).difference(new Set(taken()));
    for (const [key, term] of matching()) if (free.has(term)) chosen.set(key, term);
    draw();
  }

  function clear() {
    for (const [key] of matching()) chosen.delete(key);
    draw();
  }

  function add(term) {
    offered.set(keyOf(term), term);
    chosen.set(keyOf(term), term);
    draw();
  }

  draw();
  const tools = [
    filter,
    button("All numeric", tickNumeric),
    button("None", clear),
    terms && termBuilder(columns, add),
  ];
  return {
    node: element("div", {}, list, element("div", { className: "inline tools" }, tools), order),
    get: () => (chosen.size ? [...chosen.values()] : undefined),
  };
}

function termBuilder(columns, add) {
  const form = labelled(choice(Object.keys(BUILDERS)), "Kind of term");
  const first = labelled(oneColumn(columns), "Column of the term");
  const second = labelled(oneColumn(columns), "Second column of the term");
  const show = () => (second.node.hidden = BUILDERS[form.get()].length < 2);
  form.node.addEventListener("input", show);
  show();
  const submit = button("Add term", () => add(BUILDERS[form.get()](first.get(), second.get())));
  return element(
    "span",
    { className: "inline builder" },
    form.node,
    first.node,
    second.node,
    submit,
  );
}
