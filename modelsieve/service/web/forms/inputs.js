// Plain controls. Each is `{node, get}`, where `get` gives undefined for "leave it to the service".
// One that depends on other fields has a `refresh`, which its form calls after every change.

import { button, element, fill, freshId } from "../dom.js";
import { textOf } from "../words.js";
import { Mistake } from "./numbers.js";
import { keyOf, same } from "./terms.js";

const MOST_DRAWN_AHEAD = 300;

/** One of `values`, which may be of any type. `blank` labels the choice of none. */
export function choice(values, value, { blank, text = textOf } = {}) {
  const node = element("select");
  const offered = [...(blank ? [undefined] : []), ...values];
  const wanted = keyOf(value);
  let at = value == null ? 0 : offered.findIndex((item) => keyOf(item) === wanted);
  if (at < 0) at = offered.push(value) - 1;
  const option = (item) => new Option(item === undefined ? blank : text(item));
  const isWhole = () => node.length === offered.length;
  function drawAll() {
    if (isWhole()) return;
    fill(node, offered.map(option));
    node.selectedIndex = at;
  }
  // A form has ten such lists of a wide table's columns, and most are never opened.
  if (offered.length > MOST_DRAWN_AHEAD) {
    fill(node, option(offered[at]));
    node.onfocus = node.onpointerdown = drawAll;
  } else drawAll();
  return { node, get: () => offered[isWhole() ? node.selectedIndex : at] };
}

/** The same for a few choices, which all stay in view. `get` gives the label. */
export function segments(labels, chosen) {
  const name = freshId();
  const radios = labels.map((label) =>
    element("input.unseen", { type: "radio", name, checked: label === chosen }),
  );
  const options = radios.map((radio, at) => element("label", radio, labels[at]));
  return {
    node: element("div.segments", { role: "radiogroup" }, options),
    get: () => labels[radios.findIndex((radio) => radio.checked)],
  };
}

export function flag(text, value) {
  const box = element("input", { type: "checkbox", checked: Boolean(value) });
  return { node: element("label.flag", box, text), get: () => box.checked };
}

/** Text that `parse` refuses makes the input invalid, and is kept as it was typed. */
export function typed(value, { placeholder = "", parse = String, write = textOf } = {}) {
  const node = element("input", { type: "text", placeholder, spellcheck: false });
  node.autocomplete = node.autocapitalize = "off";
  node.value = typeof value === "string" ? value : value == null ? "" : write(value);
  function get() {
    node.setCustomValidity("");
    try {
      return node.value.trim() || (node.value && parse === String) ? parse(node.value) : undefined;
    } catch (failure) {
      if (!(failure instanceof Mistake)) throw failure;
      node.setCustomValidity(failure.message);
      return node.value;
    }
  }
  return { node, get };
}

/** A control that a checkbox turns on. While off, its value is null. */
export function switched(isOn, control) {
  const box = flag("On", isOn);
  return {
    node: element("div.inline", box.node, control.node),
    get: () => (box.get() ? control.get() : null),
    refresh: () => (control.node.hidden = !box.get()),
  };
}

/** A list that grows and shrinks, with a control from `make` for each item. */
export function repeated(make, values, { add = "Add" } = {}) {
  const list = element("div.items");
  const controls = new Set();
  const adder = button(add, () => {
    append().querySelector("input, select")?.focus();
    announce(list);
  });
  function append(value) {
    const control = make(value);
    const remove = () => {
      controls.delete(control);
      item.remove();
      adder.focus();
      announce(list);
    };
    const item = element("div.item", control.node, button("Remove", remove, "quiet"));
    controls.add(control);
    return list.appendChild(item);
  }
  values?.forEach(append);
  return {
    node: element("div.repeated", list, adder),
    get: () => (controls.size ? [...controls].map((control) => control.get() ?? null) : undefined),
    refresh: () => controls.forEach((control) => control.refresh?.()),
  };
}

/** A control that `make` builds anew whenever `key` changes. Only the first gets `value`. */
export function dependent(key, make, value) {
  const node = element("div.dependent");
  let control, current;
  function refresh() {
    if (!control || !same(key(), current)) {
      current = key();
      control = make(current, control ? undefined : value);
      fill(node, control.node);
    }
    control.refresh?.();
  }
  return { node, refresh, get: () => (control ? control.get() : value) };
}

export const announce = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));
