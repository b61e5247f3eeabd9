// Building the page. Text only ever becomes a text node, so users' text is never read as HTML.

export const byId = (id) => document.getElementById(id);

/** An element. Keys with a hyphen are attributes, the rest properties; empty children are skipped. */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** A description from the API reference, with its `code` set as code. */
export const prose = (text = "", code = "`") =>
  text.split(code).map((part, i) => (i % 2 ? element("code", {}, part) : part));

/** The same for an error or note. It may quote users' text, so only an option's name is code. */
export const notice = (text) => prose(text, /(?<![^ (])`([a-z][\w.]*(?:(?:: |=)\w+)?)`(?![\w`])/);

/** Run an action, and show its failure in the step that it belongs to. */
export async function attempt(step, action) {
  const error = byId(step).querySelector(":scope > .error");
  error.textContent = "";
  try {
    await action();
  } catch (failure) {
    if (failure.name === "AbortError") return;
    fill(error, notice(failure.message));
    error.scrollIntoView({ block: "nearest" });
  }
}

/** Each call gives a signal and aborts the one before, so a slow old answer replaces no newer one. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
