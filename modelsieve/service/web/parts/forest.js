// A forest plot: a dot on its interval for each line, on one scale that holds zero.

import { element } from "../dom.js";

const NEAR_AN_END = 0.22;

/** `lines` are `{label, text, estimate, lower, upper}`, and `write` words a place on the scale. */
export function forest(title, lines, write) {
  const values = lines.flatMap((line) => [line.estimate, line.lower, line.upper]);
  const known = [0, ...values.filter(Number.isFinite)];
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const share = (value) => (value - low) / (high - low || 1);

  function mark(kind, from, to = from, text) {
    const node = element(`span.${kind}`, text);
    node.style.left = `${100 * share(from)}%`;
    if (to !== from) node.style.width = `${100 * (share(to) - share(from))}%`;
    return node;
  }

  const line = ({ label, text = "not in its model", estimate, lower, upper }) => [
    element("span.label", { title: label }, label),
    element(
      "span.track",
      { role: "img", ariaLabel: `${label}: ${text}`, title: text },
      mark("zero", 0),
      estimate == null && element("small", text),
      lower != null && upper != null && mark("interval", lower, upper),
      estimate != null && mark("dot", estimate),
    ),
  ];
  const ends = [low, high].filter((end) => Math.abs(share(end) - share(0)) > NEAR_AN_END);
  const ticks = [0, ...ends].map((value) => mark("tick", value, value, write(value)));
  return element(
    "figure.forest",
    element("figcaption", title),
    lines.map(line),
    element("span.axis", ticks),
  );
}
