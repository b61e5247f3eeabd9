"""How outcomes and replicates are laid out in blobs. Nothing here is a pickle.

An outcome's blob is the result's JSON, which a status read takes alone, and then a zip archive
of `tables/<name>` (Arrow IPC stream), `model.json` and `arrays/<name>` (npy).
"""

import json
from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
import polars as pl
from pydantic_core import to_json

from modelsieve.kinds.base import Arrays, Model, Outcome
from modelsieve.spool import write_table
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.jobs import JobRecord

RESULT_PIECE_BYTES = 2**20


def write_outcome(outcome: Outcome[Any], file: BinaryIO) -> int:
    """Write an outcome's blob, and return the length of the result's JSON."""
    result_bytes = file.write(to_json(outcome.result, inf_nan_mode="null"))
    with ZipFile(file, "w") as archive:
        for name, table in outcome.tables.items():
            # polars writes a stream on this thread, and a file through its thread pool.
            with archive.open(f"tables/{name}", "w", force_zip64=True) as member:
                write_table(table.write_ipc_stream, member)
        if outcome.model:
            archive.writestr("model.json", to_json(outcome.model.values))
            _write_arrays(outcome.model.arrays, archive)
    return result_bytes


def result_piece(blobs: Blobs, job: JobRecord, start: int = 0) -> bytes:
    """Return one piece of the result's JSON, which can be as long as the job's table."""
    if job.output is None:
        return b"null"
    length = min(RESULT_PIECE_BYTES, job.output.result_bytes - start)
    return blobs.read(job.outcome_key, start, length)


def write_draws(draws: Arrays, file: BinaryIO) -> None:
    with ZipFile(file, "w") as archive:
        _write_arrays(draws, archive)


def read_draws(file: BinaryIO) -> Arrays:
    return _read_arrays(ZipFile(file))


def read_model(file: BinaryIO) -> Model | None:
    archive = ZipFile(file)
    if "model.json" not in archive.namelist():
        return None
    return Model(json.loads(archive.read("model.json")), _read_arrays(archive))


class StoredTables(Mapping[str, pl.DataFrame]):
    """An outcome's tables, each read when it is first asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._archive = ZipFile(file)
        self._read: dict[str, pl.DataFrame] = {}

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._read:
            self._read[name] = pl.read_ipc_stream(self._archive.read(f"tables/{name}"))
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return f"tables/{name}" in self._archive.namelist()

    def __iter__(self) -> Iterator[str]:
        return iter(_members(self._archive, "tables/"))

    def __len__(self) -> int:
        return len(_members(self._archive, "tables/"))


def _members(archive: ZipFile, folder: str) -> list[str]:
    return [name.removeprefix(folder) for name in archive.namelist() if name.startswith(folder)]


def _write_arrays(arrays: Arrays, archive: ZipFile) -> None:
    for name, array in arrays.items():
        buffer = BytesIO()
        np.save(buffer, array, allow_pickle=False)
        archive.writestr(f"arrays/{name}", buffer.getvalue())


def _read_arrays(archive: ZipFile) -> Arrays:
    return {
        name: np.load(archive.open(f"arrays/{name}"), allow_pickle=False)
        for name in _members(archive, "arrays/")
    }
