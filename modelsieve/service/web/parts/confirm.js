// Asking before something is deleted for good.

import { element } from "../dom.js";

/** Whether the user agreed. */
export async function confirmDeletion(question, ...details) {
  const answers = element(
    "form.actions",
    { method: "dialog" },
    element("button.plain", { autofocus: true }, "Keep"),
    element("button.danger", { value: "delete" }, "Delete"),
  );
  const dialog = element(
    "dialog",
    { ariaLabel: question },
    element("h2", question),
    details,
    answers,
  );
  document.body.appendChild(dialog).showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  dialog.remove();
  return dialog.returnValue === "delete";
}
