// Ticking any of many things. However many there are, the list is one Tab stop.

import { button, element, fill, labelled } from "../dom.js";
import { count, grouped } from "../words.js";
import { announce } from "./inputs.js";
import { distinct, keyOf, same } from "./terms.js";

const SHOWN_AT_FIRST = 300;
const FEWEST_TO_FILTER = 13;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/**
 * `offered` gives the things to tick. They come back in that order, or if `ordered` in the order
 * of ticking, which then shows. `add` gives a list with some more, and `suggest` a list to tick.
 * If `strict`, a tick goes when its thing is no longer offered. Unless `isWhole`, there is no All.
 */
export function picker(offered, value, options) {
  const { text, suggest, strict, noun = "column", isWhole = () => true } = options;
  const { add = (list, items) => [...list, ...items] } = options;
  let { ordered } = options;
  let chosen = value ?? [];
  let known = [];
  let extras = chosen;
  let lastOffered = [];
  let found = [];
  let anchor;

  const rest = button("", drawMore, "quiet");
  rest.tabIndex = -1;
  const list = element("div.chips", { onkeydown: move, onclick: tick });
  list.onscroll = () => {
    if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) drawMore();
  };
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
    const now = offered();
    if (strict) {
      const keys = new Set(now.map(keyOf));
      chosen = without(lastOffered.filter((item) => !keys.has(keyOf(item))));
      lastOffered = now;
    }
    every.hidden = !isWhole();
    const ticked = new Set(chosen);
    const kept = extras.filter((item) => ticked.has(item) || (!strict && typeof item === "object"));
    const next = distinct([...now, ...kept]);
    if (same(next, known) && list.hasChildNodes()) return;
    const isFirst = !known.length;
    known = next;
    // An order that came with the spec may mean something, as beside a curve's grid.
    ordered ||= isFirst && !same(get(), chosen);
    draw();
  }

  function draw() {
    found = known.filter(matches);
    fill(list, rest, !found.length && element("span.hint", "Nothing to choose from."));
    filter.hidden = known.length < FEWEST_TO_FILTER && !filter.value;
    drawMore();
  }

  /** The list grows before it is scrolled to its end, so the last in view is the last of all. */
  function drawMore() {
    const from = boxes().length;
    const to = Math.min(2 * from + SHOWN_AT_FIRST, found.length);
    for (let at = from; at < to; at++) {
      const box = element("input", { type: "checkbox", tabIndex: at ? -1 : 0 });
      rest.before(element("label.chip", box, text(found[at])));
    }
    fill(rest, `Show ${count(found.length - to, `more ${noun}`)}`).hidden = to === found.length;
    mark();
  }

  const boxes = () => [...list.querySelectorAll("input")];

  function mark() {
    const places = new Map(chosen.map((item, at) => [keyOf(item), at + 1]));
    boxes().forEach((box, at) => {
      const place = places.get(keyOf(found[at]));
      box.checked = Boolean(place);
      box.parentNode.dataset.place = ordered && place && places.size > 1 ? place : "";
    });
    tally.textContent = `${chosen.length ? grouped(chosen.length) : "None"} ticked`;
  }

  /** With Shift, everything since the last tick goes the same way, even if another filter hid it. */
  function tick({ target, shiftKey }) {
    const at = boxes().indexOf(target);
    if (at < 0) return;
    const start = shiftKey ? (anchor ?? keyOf(found[0])) : keyOf(found[at]);
    const among = found.some((item) => keyOf(item) === start) ? found : known;
    const keys = among.map(keyOf);
    const [from, to] = [keys.indexOf(start), keys.indexOf(keyOf(found[at]))];
    const run = from < 0 ? [found[at]] : among.slice(Math.min(from, to), Math.max(from, to) + 1);
    anchor = keys[to];
    set(target.checked ? add(chosen, run) : without(run));
  }

  function move(event) {
    if (event.key === "End" || event.target === boxes().at(-1)) drawMore();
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

  const every = button(suggest ? "Suggested" : "All", tickMany, "quiet");
  const tools = element(
    "div.tools",
    labelled(filter, "Filter"),
    every,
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
