// Entering, changing or forgetting the API key.

import { hasKey, useKey } from "../api.js";
import { button, element, fill, heading } from "../dom.js";
import { go } from "../navigation.js";
import { tray } from "../parts/uploader.js";
import { sources } from "../uploads.js";

/** It also stands in for any `place` that needed a key, and then leads back there. */
export function keyView(place) {
  const isAsked = !("key" in place);
  const input = element("input", {
    type: "password",
    autocomplete: "off",
    autofocus: true,
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  function change(key) {
    useKey(key);
    sources.clear();
    fill(tray);
    go(isAsked ? place : {}, { replace: true });
  }
  const onsubmit = (event) => {
    event.preventDefault();
    change(input.value.trim());
  };
  return element(
    "main.narrow.panel",
    heading(
      isAsked ? "This service needs an API key" : "Change the API key",
      "It is kept in this tab only, until you close it. Each key has its own tables and runs.",
    ),
    isAsked && hasKey() && element("p.error", "That key was refused. Try another."),
    element(
      "form",
      { onsubmit },
      element("label.key", "API key", input),
      element(
        "div.actions",
        element("button.primary", "Use this key"),
        hasKey() && button("Forget the key", () => change(null)),
      ),
    ),
  );
}
