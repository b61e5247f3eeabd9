// A control with its title, its help and a place for its error.

import { element, freshId } from "../dom.js";
import { forms } from "../schema.js";
import { prose } from "../words.js";

const LONGEST_NAME = 10_000;

export function fieldRow(name, field, { node }, wordsFor) {
  const id = freshId();
  const isSingle = node.matches("input, select");
  const isWide =
    forms(field)[0].maxLength > LONGEST_NAME ||
    node.matches(".object, .repeated, .numbers, :has(.picker)") ||
    (node.matches(".dependent") && forms(field)[0].items);
  const help = field.description?.replaceAll(/\bnull\b/g, "blank").replaceAll(/\bNull\b/g, "Blank");
  const hint = element("p.hint", { id: `${id}-hint` }, prose(help, wordsFor));
  const error = element("p.error", { id: `${id}-error`, role: "alert" });
  const title = isSingle
    ? element("label", { htmlFor: id }, field.title)
    : !node.matches(".flag") && element("legend", field.title);
  const row = element(isSingle ? "div.field" : "fieldset.field", title, node, error, hint);
  row.dataset.field = name;
  row.classList.toggle("wide", Boolean(isWide));
  node.id = id;
  (isSingle ? node : row).setAttribute("aria-describedby", `${error.id} ${hint.id}`);
  return row;
}
