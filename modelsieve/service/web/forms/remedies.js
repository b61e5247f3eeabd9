// The ways past a refusal, as buttons in the form's own words.

import { button, element, link } from "../dom.js";
import { href } from "../navigation.js";
import { constants, labelOf } from "../schema.js";
import { capitalised, textOf } from "../words.js";

/** Nothing if the form can follow none. `mend` gets the options of the one that is pressed. */
export function remedies(problem, { properties }, table, mend) {
  function setting([name, value]) {
    const field = properties[name];
    const isListed = constants(field).includes(value) || field["x-labels"]?.[value];
    const words = isListed ? labelOf(field, value) : [value].flat().map(textOf).join(", ");
    return `${field.title}: ${words}`;
  }
  function offer({ options = {}, route }) {
    if (route) {
      const place = href({ table: table?.id, tool: route });
      return table && link(`${capitalised(route)} the table`, place, "button");
    }
    const settings = Object.entries(options);
    if (!settings.every(([name]) => Object.hasOwn(properties, name))) return undefined;
    return button(settings.map(setting).join("; "), () => mend(options));
  }
  const offers = (problem?.remedies ?? []).map(offer).filter(Boolean);
  return offers.length ? element("span.remedies", offers) : undefined;
}
