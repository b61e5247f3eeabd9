// The kinds of analysis, and how the page introduces each.

import { bodyExamples, bodyForms, forms } from "./schema.js";
import { spelledOut } from "./words.js";

// A kind that is not here goes by its name, under "More".
const INTRODUCTIONS = {
  "Explain an outcome": {
    describe: ["Describe", "What is in the table?"],
    fit: ["Fit", "How does each variable bear on the outcome?"],
    select: ["Select", "Which variables matter, and which model is best?"],
    stability: ["Stability", "Would other data choose the same model?"],
    prune: ["Prune", "Which variables and rows should go, step by step?"],
  },
  Predict: {
    train: ["Train", "What predicts the outcome best?"],
    forecast: ["Forecast", "What comes next for a series, or for each unit?"],
    predict: ["Predict", "What does an earlier model predict for these rows?"],
  },
  "Rank by indicators": {
    index: ["Index", "How do the rows rank on many indicators?"],
    screen: ["Screen", "Which few indicators stand for the rest?"],
  },
  "Study curves": {
    fpca: ["Curve components", "How do the curves vary?"],
    fam: ["Curve model", "What do the curves predict?"],
  },
  "Test a method": {
    simulate_linear: ["Simulate a regression", "How often is a known model found?"],
    simulate_functional: ["Simulate curves", "Which method for curves does best?"],
  },
};

/** Stands for the table of a job that has none, here as in the API's lists. */
export const NO_TABLE = "none";

const nameOf = (kind, designType) => [kind, designType].filter(Boolean).join("_");
export const tableOf = (spec) => spec.dataset ?? spec.design?.dataset ?? NO_TABLE;
export const kindNamed = (wanted) => kinds().find(({ name }) => name === wanted);
export const kindOf = (spec) => kindNamed(nameOf(spec.kind, spec.design?.type));

let known;

/** In the order in which they are offered. */
export function kinds() {
  const introduced = Object.entries(INTRODUCTIONS).flatMap(([theme, members]) =>
    Object.entries(members).map(([name, [title, question]]) => ({ name, theme, title, question })),
  );
  const place = ({ name }) => introduced.findIndex((kind) => kind.name === name) + 1 || Infinity;
  return (known ??= bodyForms("/v1/jobs")
    .map(describeKind)
    .map((kind) => ({ ...kind, ...introduced[place(kind) - 1] }))
    .sort((a, b) => place(a) - place(b)));
}

function describeKind(schema) {
  const design = schema.properties.design && forms(schema.properties.design)[0];
  const name = nameOf(schema.properties.kind.const, design?.properties.type.const);
  const parts = design ? [schema, design] : [schema];
  return {
    name,
    schema,
    theme: "More",
    title: spelledOut(name),
    predicts: schema["x-predicts"],
    takesTable: parts.some((part) => part.properties.dataset),
    needsTable: parts.some((part) => part.required?.includes("dataset")),
    example: bodyExamples("/v1/jobs").find((spec) => nameOf(spec.kind, spec.design?.type) === name),
  };
}
