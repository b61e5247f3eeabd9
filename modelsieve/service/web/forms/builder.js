// Making a term: a logarithm, a power, categories, a smooth curve, a gap or an interaction.

import { button, element, fill, fold, labelled } from "../dom.js";
import { forms, suitable } from "../schema.js";
import { choice, dependent, typed } from "./inputs.js";
import { parseNumber } from "./numbers.js";
import { distinct, partsOf, termLabel } from "./terms.js";
import { valuesControl } from "./values.js";

/** `shapes` are the schemas of the terms that can be made, and `list` is the picker that gets them. */
export function termBuilder(shapes, context, list) {
  const main = (shape) => shape.properties[shape.required[0]];
  const shape = choice([...shapes.keys()], 0, { text: (at) => main(shapes[at]).title });
  const details = dependent(shape.get, (at) =>
    forms(main(shapes[at]))[0].items ? interaction(context.columns, list) : simple(shapes[at], context),
  );
  const error = element("p.error");

  function add() {
    const term = details.get();
    const mistake = details.node.querySelector(":invalid")?.validationMessage;
    fill(error, mistake ?? (!term && "Choose two different terms."));
    if (term && !mistake) list.add(term);
  }

  const row = element("div.inline", labelled(shape.node, "Kind of term"), details.node);
  row.append(button("Add term", add));
  row.onkeydown = (event) => {
    if (event.key !== "Enter" || event.target.matches("button")) return;
    event.preventDefault();
    add();
  };
  const node = fold("Add a term: log, power, categories, curve, interaction…", row, error);
  node.classList.add("builder");
  return { node, refresh: details.refresh };
}

function simple({ properties }, context) {
  const sibling = (wanted) => controls.find(([name]) => name === wanted)[1].get();
  const controls = Object.entries(properties).map(([name, field]) => {
    if (field["x-columns"]) {
      const column = choice(suitable(context.columns, field));
      return [name, column, labelled(column.node, "Column of the term")];
    }
    if (field["x-values-of"]) {
      const value = valuesControl(field, undefined, { ...context, sibling });
      return [name, value, element("label.short.value", field.title, value.node)];
    }
    if (field.enum) {
      const chosen = choice(field.enum);
      return [name, chosen, element("label.short", field.title, chosen.node)];
    }
    const number = typed(field.default, { parse: (text) => parseNumber(text, field) });
    return [name, number, element("label.short", field.title, number.node)];
  });
  return {
    node: element(
      "div.inline",
      controls.map(([, , node]) => node),
    ),
    get: () => Object.fromEntries(controls.map(([name, control]) => [name, control.get()])),
    refresh: () => controls.forEach(([, control]) => control.refresh?.()),
  };
}

/** Its parts are the terms already made, and the columns that are not there as categories. */
function interaction(columns, list) {
  function operands() {
    const made = list.get().flatMap((term) => [term, ...partsOf(term)]);
    const factors = new Set(made.map((term) => term.factor));
    const free = columns.map(({ name }) => name).filter((name) => !factors.has(name));
    return distinct([...made, ...free]);
  }
  return dependent(operands, (terms) => {
    const sides = [0, 1].map((at) => choice(terms, terms[at], { text: termLabel }));
    const [first, second] = sides.map(({ node }) => node);
    return {
      node: element(
        "div.inline",
        labelled(first, "First term"),
        "×",
        labelled(second, "Second term"),
      ),
      get() {
        const interact = distinct(sides.flatMap((side) => partsOf(side.get())));
        return interact.length > 1 ? { interact } : undefined;
      },
    };
  });
}
