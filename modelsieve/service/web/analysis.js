// Step 2: choose a kind of analysis and fill in its spec.

import { curlCommand } from "./curl.js";
import { attempt, byId, element, fill, prose } from "./dom.js";
import { objectForm } from "./form.js";
import { same } from "./inputs.js";
import { bodyExamples, bodyForms, forms } from "./schema.js";

// A kind that is not here goes by its name alone.
const QUESTIONS = {
  describe: "What is in the table?",
  fit: "How does each variable bear on the outcome?",
  select: "Which model is best?",
  stability: "Would other data choose the same model?",
  prune: "Which variables and rows should go?",
  train: "What predicts the outcome best?",
  predict: "What does a finished job predict for these rows?",
  forecast: "What comes next for each unit?",
  index: "How do the rows rank on many indicators?",
  screen: "Which few indicators stand for the rest?",
  fpca: "How do the curves vary?",
  fam: "What do the curves predict?",
  "simulate linear": "How often is a known model found?",
  "simulate functional": "Which curve method does best?",
};

// One question usually leads to the next, so these follow the user from kind to kind.
const CARRIED = ["curves", "indicators", "label", "period", "predictors", "response"];

let kinds = [];
let dataset = null;
let current = null;
const drafts = new Map();

const nameOf = (kind, designType) => [kind, designType].filter(Boolean).join(" ");
export const datasetOf = (spec) => spec.dataset ?? spec.design?.dataset;
const kindOf = (spec) => kinds.find(({ name }) => name === nameOf(spec.kind, spec.design?.type));

function describeKind(schema) {
  const design = schema.properties.design && forms(schema.properties.design)[0];
  const name = nameOf(schema.properties.kind.const, design?.properties.type.const);
  return {
    name,
    schema,
    needsData: [schema, design].some((part) => part?.required?.includes("dataset")),
  };
}

/** `run` is called with the spec each time that the form is sent. */
export function startAnalysis(run) {
  kinds = bodyForms("/v1/jobs").map(describeKind);
  fill(
    byId("kinds"),
    kinds.map((kind) => {
      kind.radio = element("input", {
        type: "radio",
        name: "kind",
        value: kind.name,
        className: "unseen",
        onchange: () => choose(kind),
      });
      return element(
        "label",
        { className: "card" },
        kind.radio,
        element("strong", {}, kind.name),
        element("span", {}, QUESTIONS[kind.name]),
      );
    }),
  );
  byId("fields").oninput = showSpec;
  byId("json").oninput = followJson;
  byId("copy").onclick = copyCommand;
  byId("spec").onsubmit = async (event) => {
    event.preventDefault();
    byId("run").disabled = true;
    await attempt("analysis", () => run(readSpec()));
    byId("run").disabled = false;
  };
  useDataset(null, []);
}

/** Start afresh on this dataset, with `specs` as the drafts of their kinds. */
export function useDataset(chosen, specs) {
  dataset = chosen;
  drafts.clear();
  const runnable = bodyExamples("/v1/jobs").filter((spec) =>
    [undefined, dataset?.id].includes(datasetOf(spec)),
  );
  for (const spec of [...runnable, ...specs]) drafts.set(kindOf(spec), spec);
  for (const { radio, needsData } of kinds) {
    radio.disabled = needsData && !dataset;
    radio.checked = false;
  }
  current = null;
  byId("spec").hidden = true;
  if (specs.length) useSpec(specs.find(({ kind }) => kind === "select") ?? specs[0]);
}

export function useSpec(spec) {
  buildForm(kindOf(spec), spec);
  showSpec();
}

function choose(kind) {
  if (current) drafts.set(current.kind, current.form.get());
  buildForm(kind, drafts.get(kind) ?? carriedTo(kind));
  showSpec();
}

function carriedTo(kind) {
  const shape = ({ schema }, name) => forms(schema.properties[name] ?? {}).map(({ type }) => type);
  const entries = Object.entries(current?.form.get() ?? {});
  return Object.fromEntries(
    entries.filter(
      ([name]) => CARRIED.includes(name) && same(shape(kind, name), shape(current.kind, name)),
    ),
  );
}

function buildForm(kind, spec) {
  const context = { columns: dataset?.columns ?? [], fixed: { dataset: dataset?.id } };
  current = { kind, form: objectForm(kind.schema, spec, context, { fold: true }) };
  kind.radio.checked = true;
  fill(byId("about"), prose(kind.schema.description));
  fill(byId("fields"), current.form.node);
  byId("spec").hidden = false;
}

function followJson() {
  try {
    const spec = readSpec();
    byId("curl").textContent = curlCommand(spec);
    buildForm(kindOf(spec) ?? current.kind, spec);
  } catch {
    // Half-typed JSON is no mistake yet. Sending the form reports it.
  }
}

function showSpec() {
  const spec = current.form.get();
  const lines = Object.entries(spec).map(
    ([name, value]) => `  "${name}": ${JSON.stringify(value)}`,
  );
  byId("json").value = `{\n${lines.join(",\n")}\n}`;
  byId("curl").textContent = curlCommand(spec);
  byId("copied").textContent = byId("analysis").querySelector(":scope > .error").textContent = "";
}

function readSpec() {
  try {
    return JSON.parse(byId("json").value);
  } catch (failure) {
    throw new Error(`The spec is not valid JSON: ${failure.message}`);
  }
}

async function copyCommand() {
  byId("as-curl").open = true;
  try {
    await navigator.clipboard.writeText(byId("curl").textContent);
    byId("copied").textContent = "Copied.";
  } catch {
    // Browsers keep the clipboard from pages that are served over plain HTTP.
    getSelection().selectAllChildren(byId("curl"));
    byId("copied").textContent = "Selected: press Ctrl+C or ⌘C to copy.";
  }
}
