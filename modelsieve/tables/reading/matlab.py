"""MATLAB files: vectors and matrices with the same number of rows, side by side."""

import io
import math
from typing import Any, cast

import numpy as np
import polars as pl
import scipy.io
import scipy.io.matlab
import scipy.sparse

from modelsieve.errors import InputError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.finishing import Reading
from modelsieve.tables.reading.sandbox import allow
from modelsieve.tables.reading.sizes import CELL_BYTES, check_declared, check_unpacked
from modelsieve.tables.reading.stored import from_stored
from modelsieve.words import counted, quoted, shown


def read_matlab(content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    if content.startswith(b"MATLAB 7.3"):
        raise InputError("MATLAB 7.3 files cannot be read. Save it with save(name, '-v7').")
    file: Any = io.BytesIO(content)  # SciPy takes a stream, though its type hints say a path.
    declared, objects = {}, 0
    for name, variable in scipy.io.matlab.varmats_from_mat(file):
        # SciPy lists no file that has a class object, which it names "None".
        if name == "None":
            objects += 1
        elif name:
            declared[name] = scipy.io.whosmat(cast(Any, variable))[0][1:]
    if options.sheet is not None:
        if options.sheet not in declared:
            raise InputError(
                f"sheet: there is no variable {shown(options.sheet)}, only {quoted(declared, 20)}."
            )
        declared = {options.sheet: declared[options.sheet]}
    size = CELL_BYTES * sum(math.prod(map(int, shape)) for shape, _ in declared.values())
    check_unpacked(size, limits)
    allow(size // 4 + 4 * len(content))
    loaded = scipy.io.loadmat(file, variable_names=list(declared))

    variables: dict[str, Any] = {}
    for name, (_, kind) in declared.items():
        value = loaded.get(name)
        if kind == "struct" and value is not None and value.size == 1:
            variables |= {key: value[key].item() for key in value.dtype.names or ()}
        else:
            variables[name] = (
                value.astype(bool) if kind == "logical" and value is not None else value
            )
    matrices = {
        name: matrix
        for name, value in variables.items()
        if (matrix := _matrix(value, options.transpose, limits)) is not None
    }
    if not matrices:
        raise InputError(
            "The MATLAB file holds no vector or matrix of real numbers or text. For a table "
            "object, use writetable to save it as CSV."
        )
    rows = len(max(matrices.values(), key=lambda matrix: matrix.size))
    used = [name for name, matrix in matrices.items() if len(matrix) == rows]
    used.sort(key=lambda name: matrices[name].shape[1] > 1)
    check_declared(rows, sum(matrices[name].shape[1] for name in used), limits)
    columns = [
        pl.Series(name if matrices[name].shape[1] == 1 else f"{name}{number}", values)
        for name in used
        for number, values in enumerate(matrices[name].T, 1)
    ]
    notes = [f"Read the variables {quoted(used)}. A matrix's columns are numbered from 1."]
    if skipped := [name for name in variables if name not in used]:
        notes.append(f"Skipped {quoted(skipped)}: not vectors or matrices with {rows:,} rows.")
    if objects:
        notes.append(f"Skipped {counted(objects, 'class object')}, such as a table or a datetime.")
    return from_stored(columns, notes, options.model_copy(update={"transpose": False}), limits)


def _matrix(value: Any, transpose: bool, limits: Limits) -> np.ndarray | None:
    """Return a variable as rows by columns, a vector as one column, or None if it is neither."""
    if isinstance(value, scipy.sparse.csc_matrix | scipy.sparse.csc_array):
        check_unpacked(CELL_BYTES * int(value.shape[0]) * int(value.shape[1]), limits)
        value.check_format()
        value = value.toarray()
    if not isinstance(value, np.ndarray) or value.size == 0 or value.ndim > 2:
        return None
    if value.dtype == object:
        cells = value.ravel()
        if not all(isinstance(c, np.ndarray) and c.dtype.kind == "U" and c.size < 2 for c in cells):
            return None
        value = np.array(["".join(cell) for cell in cells]).reshape(value.shape)
    if value.dtype.kind not in "biufU":
        return None
    value = value.astype(value.dtype.newbyteorder("="), copy=False)
    if value.ndim < 2 or 1 in value.shape:
        return np.asarray(value.reshape(-1, 1))
    return np.asarray(value.T if transpose else value)
