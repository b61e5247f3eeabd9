// The curl command that submits a spec, for a POSIX shell.

import { address, hasKey } from "./api.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCommand(spec) {
  const lines = [
    `curl ${quoted(address("v1/jobs"))}`,
    // The key itself stays out of a command that may be pasted anywhere.
    ...(hasKey() ? ['-H "Authorization: Bearer $MODELSIEVE_API_KEY"'] : []),
    "-H 'Content-Type: application/json' -H 'Prefer: wait=60'",
    `-d ${quoted(JSON.stringify(spec))}`,
  ];
  return lines.join(" \\\n  ");
}
