// Building the page. Text only ever becomes a text node, so users' text is never read as HTML.

/**
 * `element("p.hint", {title}, ...children)`. The properties are optional, and those with a hyphen
 * are attributes. Empty children are skipped.
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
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

export const button = (text, onclick, style = "plain") =>
  element(`button.${style}`, { type: "button", onclick }, text);

export const link = (text, href, style = "link") => element(`a.${style}`, { href }, text);

export function labelled(node, name) {
  node.ariaLabel = name;
  return node;
}

export const fold = (title, ...children) =>
  element("details.fold", element("summary", title), children);

/** A view's title, which takes the focus when the view opens, with its actions beside it. */
export const heading = (title, about, ...actions) =>
  element(
    "header.heading",
    element("div", element("h1", { tabIndex: -1 }, title), about && element("p.about", about)),
    element("div.actions", actions),
  );

let lastId = 0;
export const freshId = () => `id-${++lastId}`;
