// Plain controls. Each is `{node, get}`, where `get` gives undefined for "leave it to the service".

import { button, element, fill } from "./dom.js";

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** One of `values`, which may be of any type. `blank` labels the choice of none. */
export function choice(values, value, { blank, text = String } = {}) {
  const known = value == null || values.some((item) => same(item, value));
  const offered = [...(blank ? [undefined] : []), ...values, ...(known ? [] : [value])];
  const options = offered.map((item) => new Option(item === undefined ? blank : text(item)));
  const node = element("select", {}, options);
  node.selectedIndex = Math.max(
    offered.findIndex((item) => same(item, value ?? undefined)),
    0,
  );
  return { node, get: () => offered[node.selectedIndex] };
}

export function flag(value) {
  const node = element("input", { type: "checkbox", checked: Boolean(value) });
  return { node, get: () => node.checked };
}

export function typed(value, { placeholder = "", parse = String, write = String } = {}) {
  const node = element("input", { type: "text", placeholder, spellcheck: false });
  node.value = value == null ? "" : write(value);
  return { node, get: () => (node.value === "" ? undefined : parse(node.value)) };
}

/** What is no JSON is sent as text, so that the service's own message explains the mistake. */
export function jsonOrText(text) {
  if (text.trim() && Number.isFinite(Number(text))) return Number(text);
  try {
    return JSON.parse(text);
  } catch {
    return text.trim();
  }
}

/** Any of `values`, in the order in which they were ticked. */
export function ticks(values, value) {
  let chosen = value ?? [];
  const boxes = values.map((item) => {
    const oninput = ({ target }) => {
      chosen = target.checked ? [...chosen, item] : chosen.filter((other) => other !== item);
    };
    const box = element("input", { type: "checkbox", checked: chosen.includes(item), oninput });
    return element("label", { className: "tick" }, box, String(item));
  });
  const node = element("div", { className: "ticks" }, boxes);
  return { node, get: () => (chosen.length ? chosen : undefined) };
}

/** A control that a checkbox turns on. While off, its value is `off`. */
export function switched(text, on, control, off) {
  const box = flag(on);
  const show = () => (control.node.hidden = !box.get());
  box.node.addEventListener("input", show);
  show();
  const node = element(
    "div",
    {},
    element("label", { className: "tick" }, box.node, text),
    control.node,
  );
  return { node, get: () => (box.get() ? control.get() : off) };
}

/** A list that grows and shrinks, with a control from `make` for each item. */
export function repeated(make, values) {
  const list = element("div");
  let controls = (values ?? []).map((value) => make(value));
  const change = (next) => {
    controls = next;
    fill(
      list,
      controls.map((control) => {
        const remove = button("Remove", () =>
          change(controls.filter((other) => other !== control)),
        );
        return element("div", { className: "item" }, control.node, remove);
      }),
    );
    announce(list);
  };
  change(controls);
  const node = element(
    "div",
    {},
    list,
    button("Add", () => change([...controls, make()])),
  );
  return {
    node,
    get: () => (controls.length ? controls.map((item) => item.get() ?? []) : undefined),
  };
}

export const announce = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));

export function labelled(control, name) {
  control.node.setAttribute("aria-label", name);
  return control;
}
