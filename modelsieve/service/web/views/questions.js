// Choosing a kind of analysis by the question that it answers.

import { element, heading } from "../dom.js";
import { kinds } from "../kinds.js";
import { href } from "../navigation.js";
import { workspace } from "../parts/workspace.js";
import { getTable } from "../tables.js";

export async function questionsView({ table: id }, signal) {
  const table = await getTable(id);
  const offered = kinds().filter((kind) => (table ? kind.takesTable : !kind.needsTable));
  const card = ({ name, title, question }) =>
    element(
      "a.card",
      { href: href({ table: id, ask: name }), "data-kind": name },
      element("strong", title),
      element("span", question),
    );
  const themes = [...Map.groupBy(offered, ({ theme }) => theme)].map(([theme, members]) =>
    element("section.theme", element("h3", theme), element("div.cards", members.map(card))),
  );
  const top = heading(
    "What do you want to know?",
    table && "What you choose for one question follows you to the next.",
  );
  return workspace({ id, table }, signal, top, themes);
}
