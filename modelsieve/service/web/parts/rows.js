// Rows that are typed in, and what a model predicts for them.

import { call, download, remove, route } from "../api.js";
import { element, fill } from "../dom.js";
import { actionButton, errorLine } from "../failures.js";
import { fieldRow } from "../forms/field.js";
import { repeated } from "../forms/inputs.js";
import { columnsOf } from "../forms/terms.js";
import { oneValue } from "../forms/values.js";
import { kindOf } from "../kinds.js";
import { ended, routeOf } from "../runs.js";
import { settingsOf } from "../schema.js";
import { percent, prose, textOf } from "../words.js";
import { rawColumns } from "./deriving.js";
import { gridOf } from "./grid.js";

const MOST_COLUMNS = 300;
const MOST_TO_OPEN_ON = 20;

/** The first starts as the table's first row. Null if the model reads too many columns. */
export async function typedRows(job, table) {
  const inputs = settingsOf(kindOf(job.spec).schema, job.spec).filter(
    ([field]) => field["x-columns"]?.input,
  );
  const names = rawColumns(inputs.flatMap(([, value]) => [value].flat().flatMap(columnsOf)), table);
  if (names.length > MOST_COLUMNS) return null;
  const columns = names.map(
    (name) => table?.columns.find((column) => column.name === name) ?? { name },
  );
  const { rows } = table
    ? await call(route("datasets", table.id, "rows"), { query: { limit: 1 } })
    : {};

  let last;
  const make = (row) => (last = rowForm(table, columns, row ?? last.get()));
  const list = repeated(make, rows ?? [{}], { add: "Add a row" });
  const answer = element("section.predictions", { role: "status" });

  async function predict(typed, options, wordsFor, signal) {
    const found = await call(routeOf(job, "predict"), {
      json: { rows: typed, ...options },
      signal,
    });
    // Curves in long form have one prediction for several rows.
    const echoed = (found.ids ? [] : names).map((name) => ({
      heading: name,
      text: textOf,
      values: typed.map((row) => row[name]),
    }));
    const shown = [...answerColumns(found, job.spec, options), ...echoed];
    const lines = found.predictions.map((_, at) => shown.map(({ values }) => values[at]));
    const error = errorLine();
    fill(
      answer,
      element("h2", titleOf(job.spec, options)),
      found.warnings.length &&
        element(
          "ul.notes",
          found.warnings.map((text) => element("li", prose(text, wordsFor))),
        ),
      await gridOf(lines, shown.map((column, at) => ({ ...column, name: at }))),
      element(
        "div.actions",
        actionButton("Save the predictions", () => save(job, typed, options), error),
      ),
      error,
    ).scrollIntoView({ block: "nearest" });
  }

  const hint =
    table &&
    element("p.hint", "The first row of the table, to change as you like. A blank is missing.");
  return {
    node: element("div.typed", hint, list.node),
    get: () => list.get() ?? [],
    isShort: names.length <= MOST_TO_OPEN_ON,
    answer,
    predict,
    forget: () => fill(answer),
  };
}

function titleOf({ response, event }, { horizon }) {
  const column = columnsOf(response).at(-1);
  if (event == null) return `Predicted ${column}`;
  const title = `The probability that ${column} is ${textOf(event)}`;
  if (!response.duration) return title;
  return `${title} by ${horizon ? `time ${textOf(horizon)}` : "the median follow-up"}`;
}

/** The parts of an answer that have values, headed as in a report. */
function answerColumns(found, spec, options) {
  const level = options.confidence ?? spec.confidence;
  const note = level ? `${Number((100 * level).toPrecision(7))}% interval` : "interval";
  const [isChance, hasClasses] = [spec.event != null, Boolean(found.probabilities)];
  const form = isChance && !hasClasses ? { text: percent } : {};
  const title = hasClasses ? "Likeliest" : isChance ? "Probability" : "Prediction";
  const columns = [
    { heading: "Curve", values: found.ids },
    { heading: title, note: found.mean && !hasClasses && "median", values: found.predictions, ...form },
    { heading: "From", note, values: found.lower, ...form },
    { heading: "To", note, values: found.upper, ...form },
    { heading: "Mean", values: found.mean },
    ...Object.entries(found.probabilities ?? {}).map(([heading, values]) => ({
      heading,
      values,
      note: "probability",
      text: percent,
    })),
  ];
  const isWanted = ({ values }) => values === found.predictions || values?.some((x) => x !== null);
  return columns.filter(isWanted);
}

function rowForm(table, columns, row) {
  const controls = columns.map((column) => [
    column.name,
    oneValue(table, column, row[column.name], { name: column.name }),
  ]);
  const fields = controls.map(([name, control]) => fieldRow("", { title: name }, control));
  return {
    node: element("div.fields.compact", fields),
    get: () => Object.fromEntries(controls.map(([name, control]) => [name, control.get() ?? null])),
  };
}

/** The service writes the file, as for any table, and keeps nothing of it. */
async function save(model, rows, options) {
  const { id } = await call(route("datasets"), { json: { rows } });
  try {
    const json = { kind: "predict", job: model.id, dataset: id, ...options };
    const job = await ended(await call(route("jobs"), { json }));
    await download(routeOf(job, "tables", "predictions.csv"), "predictions.csv").finally(() =>
      remove(routeOf(job)),
    );
  } finally {
    await remove(route("datasets", id));
  }
}
