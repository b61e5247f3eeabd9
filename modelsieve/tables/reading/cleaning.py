"""What the cells of an upload need in any format: codes for missing, and labels spelled alike."""

from collections import defaultdict

import polars as pl

from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.codes import codes_for_missing, declared_codes, without
from modelsieve.tables.reading.finishing import finished, working_copy
from modelsieve.tables.reading.levels import respellings
from modelsieve.tables.reading.result import Reading
from modelsieve.words import listing, quoted, shown


def cleaned(reading: Reading, options: ReadOptions) -> Reading:
    declared, as_text = declared_codes(options.missing_values), set(options.text_columns)
    decisions = defaultdict(list)
    columns = []
    for column in working_copy(reading.table).get_columns():
        if column.dtype in (pl.Float64, pl.Int64):
            column = without(column, declared)
            if options.missing_codes and (codes := codes_for_missing(column)):
                column = without(column, codes)
                told = listing(f"{code:.15g}" for code in codes)
                decisions[f"Read {told} as missing (see missing_codes)"].append(column.name)
        elif column.dtype == pl.String and column.name not in as_text:
            usual, merged, apart = respellings(column)
            if usual:
                column = column.replace(usual)
            if merged:
                example = f"{shown(merged[0])} as {shown(usual[merged[0]])}"
                told = f"Merged spellings that differ in spacing, width or case, such as {example},"
                decisions[told].append(column.name)
            if apart:
                told = f"Kept apart labels that differ only in case, such as {shown(apart[0])},"
                decisions[told].append(column.name)
        columns.append(column)
    notes = [f"{decision} in {quoted(names)}." for decision, names in decisions.items()]
    return finished(Reading(pl.DataFrame(columns), reading.notes + notes))
