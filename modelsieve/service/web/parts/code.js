// The form's request as JSON, which can be edited, and as a curl command for a POSIX shell.

import { address, hasKey, parseJson } from "../api.js";
import { button, element, fill, fold } from "../dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curlCommand(path, body) {
  const lines = [
    `curl ${quoted(address(path))}`,
    // The key itself stays out of a command that may be pasted anywhere.
    ...(hasKey() ? ['-H "Authorization: Bearer $MODELSIEVE_API_KEY"'] : []),
    "-H 'Content-Type: application/json' -H 'Prefer: wait=60'",
    `-d ${quoted(JSON.stringify(body))}`,
  ];
  return lines.join(" \\\n  ");
}

/** `use` puts a spec into the form, or throws. Only the form is ever run. */
export function codePanel(use) {
  const json = element("textarea", { rows: 9, spellcheck: false, ariaLabel: "The spec as JSON" });
  const command = element("pre", { tabIndex: 0 });
  const [copied, error] = [element("span.hint", { role: "status" }), element("p.error")];
  let isEdited = false;
  json.oninput = () => (isEdited = true);

  /** Whether the form now holds what the text says. */
  function apply() {
    if (!isEdited) return true;
    try {
      const spec = parseJson(json.value);
      isEdited = false;
      use(spec);
    } catch (failure) {
      isEdited = node.open = true;
      fill(error, failure instanceof SyntaxError && "This is not JSON: ", failure.message);
    }
    return !isEdited;
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(command.textContent);
      fill(copied, "Copied.");
    } catch {
      // Browsers keep the clipboard from pages that are served over plain HTTP.
      getSelection().selectAllChildren(command);
      fill(copied, "Selected: press Ctrl+C or ⌘C to copy.");
    }
  }

  function show(spec, path, body) {
    const lines = Object.entries(spec).map(
      ([name, value]) => `  "${name}": ${JSON.stringify(value)}`,
    );
    json.value = `{\n${lines.join(",\n")}\n}`;
    isEdited = false;
    fill(command, curlCommand(path, body));
    fill(copied);
    fill(error);
  }

  const node = fold(
    "As JSON, and with curl",
    json,
    error,
    element("div.actions", button("Put it in the form", apply)),
    command,
    element("div.actions", button("Copy curl command", copy), copied),
  );
  return { node, show, apply };
}
