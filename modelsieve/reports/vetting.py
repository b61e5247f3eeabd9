"""These sentences say what was found wrong with a table. They open a job's summary."""

from modelsieve import words
from modelsieve.schemas.vetting import Vetting, WildCell, WildCells

_MOST_NAMED = 5


def wild_cells(found: WildCells) -> str:
    """Return a sentence that names each wild cell's row, column and value."""
    named = [_cell(cell) for cell in found.wild_cells[:_MOST_NAMED]]
    if found.n_wild == 1:
        return f"One cell is cut off from the rest of its column, and may be mistyped: {named[0]}."
    more = [f"{found.n_wild - len(named):,} more"] * (found.n_wild > len(named))
    return (
        f"{found.n_wild:,} cells are cut off from the rest of their columns, and may be mistyped: "
        f"{words.listing(named + more)}."
    )


def _cell(cell: WildCell) -> str:
    nearest = f"the nearest value is {cell.nearest:.6g}"
    return f"row {cell.row} of {cell.column} holds {cell.value:.10g} ({nearest})"


def vetting_sentences(vetting: Vetting) -> list[str]:
    said = []
    if vetting.n_wild:
        counts, own = ("It counts", "it") if vetting.n_wild == 1 else ("They count", "them")
        said.append(
            f'{wild_cells(vetting)} {counts} as missing. To use {own}, send `"wild": "keep"`.'
        )
    if vetting.n_copies:
        said.append(
            f"{vetting.n_copies:,} rows are copies of earlier rows, far more than chance would "
            "give. Each distinct row counts once, so none is tested on its own copy. If they are "
            'separate observations, send `"copies": "keep"`.'
        )
    if names := vetting.giveaways:
        gives, own = ("gives", "it") if len(names) == 1 else ("each give", "them")
        said.append(
            f"Left out of the default predictors: {words.listing(names)}, which {gives} the "
            f"response away. To use {own}, name the `predictors`."
        )
    if vetting.suspects:
        (name, share), *rest = vetting.suspects.items()
        also = f" {words.listing([n for n, _ in rest], 3)} can do nearly as much." if rest else ""
        said.append(
            f"On its own, {name} accounts for {words.percent(share)} of the response's variation, "
            f"which is suspiciously much.{also} Check that it is not made from the response, or "
            "known only after it."
        )
    return said
