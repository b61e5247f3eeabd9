// Ticking any of many things. However many there are, the list is one Tab stop.

import { button, element, fill, labelled } from "../dom.js";
import { count, grouped } from "../words.js";
import { announce } from "./inputs.js";
import { distinct, keyOf, same } from "./terms.js";

const MOST_SHOWN = 300;
const FEWEST_TO_FILTER = 13;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/**
 * `offered` gives the things to tick. They come back in that order, or if `ordered` in the order
 * of ticking, which then shows. `add` gives a list with some more, and `suggest` a list to tick.
 */
export function picker(offered, value, { text, ordered, add, suggest }) {
  add ??= (list, items) => [...list, ...items];
  let chosen = value ?? [];
  let known = [];
  let extras = chosen;
  let shown = [];
  let anchor = 0;

  const list = element("div.chips", { onkeydown: move, onclick: tick });
  const tally = element("span.tally");
  const filter = element("input", { type: "search", placeholder: "Filter", oninput: draw });
  // Enter would send the form.
  filter.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    list.querySelector("input")?.focus();
  };

  const matches = (item) => text(item).toLowerCase().includes(filter.value.toLowerCase());
  const without = (items) => {
    const keys = new Set(items.map(keyOf));
    return chosen.filter((item) => !keys.has(keyOf(item)));
  };

  function set(next) {
    chosen = distinct(next);
    // What was made here stays on offer once it is unticked.
    extras = distinct([...extras, ...chosen]);
    refresh();
    mark();
    announce(list);
  }

  function refresh() {
    const ticked = new Set(chosen);
    const kept = extras.filter((item) => typeof item === "object" || ticked.has(item));
    const next = distinct([...offered(), ...kept]);
    if (same(next, known)) return;
    const isFirst = !known.length;
    known = next;
    // An order that came with the spec may mean something, as beside a curve's grid.
    ordered ||= isFirst && !same(get(), chosen);
    draw();
  }

  function draw() {
    const found = known.filter(matches);
    shown = found.slice(0, MOST_SHOWN);
    const chip = (item, at) =>
      element(
        "label.chip",
        element("input", { type: "checkbox", tabIndex: at ? -1 : 0 }),
        text(item),
      );
    const rest = found.length - shown.length;
    fill(
      list,
      shown.map(chip),
      rest && element("span.hint", `Filter to see ${count(rest, "more column")}.`),
      !found.length && element("span.hint", "Nothing to choose from."),
    );
    filter.hidden = known.length < FEWEST_TO_FILTER && !filter.value;
    anchor = 0;
    mark();
  }

  const boxes = () => [...list.querySelectorAll("input")];

  function mark() {
    const places = new Map(chosen.map((item, at) => [keyOf(item), at + 1]));
    boxes().forEach((box, at) => {
      const place = places.get(keyOf(shown[at]));
      box.checked = Boolean(place);
      box.parentNode.dataset.place = ordered && place && places.size > 1 ? place : "";
    });
    tally.textContent = `${chosen.length ? grouped(chosen.length) : "None"} ticked`;
  }

  /** With Shift, everything since the last tick goes the same way. */
  function tick({ target, shiftKey }) {
    const at = boxes().indexOf(target);
    if (at < 0) return;
    const from = shiftKey ? anchor : at;
    const run = shown.slice(Math.min(from, at), Math.max(from, at) + 1);
    anchor = at;
    set(target.checked ? add(chosen, run) : without(run));
  }

  function move(event) {
    const all = boxes();
    const at = all.indexOf(event.target);
    const to = { Home: 0, End: all.length - 1 }[event.key] ?? at + STEPS[event.key];
    if (!all[to]) return;
    event.preventDefault();
    for (const box of all) box.tabIndex = box === all[to] ? 0 : -1;
    all[to].focus();
  }

  async function tickMany() {
    const more = suggest ? await suggest() : offered();
    // A column that is already there as categories must not come back as a number.
    const factors = new Set(chosen.map((item) => item?.factor).filter(Boolean));
    set([...chosen, ...(more ?? []).filter((item) => matches(item) && !factors.has(item))]);
  }

  const tools = element(
    "div.tools",
    labelled(filter, "Filter"),
    button(suggest ? "Suggested" : "All", tickMany, "quiet"),
    button("None", () => set(chosen.filter((item) => !matches(item))), "quiet"),
    tally,
  );

  function get() {
    if (ordered || !known.length) return chosen;
    const keys = new Set(chosen.map(keyOf));
    return known.filter((item) => keys.has(keyOf(item)));
  }

  return {
    node: element("div.picker", tools, list),
    get,
    refresh,
    add: (item) => set(add(chosen, [item])),
  };
}
