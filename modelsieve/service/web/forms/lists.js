// A field that takes a list of ticked things, where no list at all may mean something else.

import { element, fill } from "../dom.js";
import { count } from "../words.js";
import { segments } from "./inputs.js";
import { picker } from "./picker.js";

const CHOOSE = "Choose";
const MOST_NAMED = 30;

/**
 * With `x-unset`, the user says whether the service or they choose, so that nothing ticked is
 * never taken for everything. `extra` makes a control that goes under the list.
 */
export function listField(field, value, context, { offered, extra, ...options }) {
  const list = picker(offered, value, options);
  const more = extra?.(list);
  const body = element("div", list.node, more?.node);
  const refreshList = () => [list, more].forEach((control) => control?.refresh());

  if (!field["x-unset"]) {
    const get = () => (list.get().length || field.default?.length ? list.get() : undefined);
    return { node: body, get, refresh: refreshList };
  }

  const mode = segments([field["x-unset"], CHOOSE], value == null ? field["x-unset"] : CHOOSE);
  const automatic = element("p.automatic");
  const isChosen = () => mode.get() === CHOOSE;
  function refresh() {
    body.hidden = !isChosen();
    const items = isChosen() ? null : context.filled();
    const rest = items?.length - MOST_NAMED;
    const names = items?.slice(0, MOST_NAMED).map(options.text).join(", ");
    fill(automatic, items && `Now: ${names || "none"}`, rest > 0 && ` and ${count(rest, "other")}`);
    if (isChosen()) refreshList();
  }
  return {
    node: element("div", mode.node, automatic, body),
    get: () => (isChosen() ? list.get() : undefined),
    refresh,
  };
}
