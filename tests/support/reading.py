"""Reading a table in a test."""

from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import read_table


def read(content, limits=None, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, "", ReadOptions(**options), Limits(**limits or {}))


def columns(content, **options):
    return read(content, **options).table.to_dict(as_series=False)
