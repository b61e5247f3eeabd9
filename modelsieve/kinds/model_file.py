"""This module writes a model as one file of JSON, and reads such a file back.

The file holds no dates or ids, so the same model always has the same bytes. Its checksum is of the
content and not the bytes, so it survives other line endings and a formatter. Each array is in
NumPy's own format, in base 64. Nothing is compressed, and nothing is a pickle.
"""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Model
from modelsieve.kinds.registry import NAMES
from modelsieve.spool import contents, size_of

VERSION = 1
"""Raise this whenever an earlier release would misread a model, and freeze new files."""
MOST_BYTES = 2**29

_FORMAT = "modelsieve model"
_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format"\s*:\s*"%b"' % _FORMAT.encode())


class ModelFile(NamedTuple):
    """A ModelFile holds a model, with the name of its kind and the spec that it was fitted by."""

    kind: str
    spec: Mapping[str, Any]
    model: Model

    def to_bytes(self) -> bytes:
        content = {
            "format": _FORMAT,
            "version": VERSION,
            "kind": self.kind,
            "spec": {name: value for name, value in self.spec.items() if name != "dataset"},
            "values": json.loads(to_json(self.model.values)),
            "arrays": {name: _packed(array) for name, array in self.model.arrays.items()},
        }
        text = json.dumps(content | {"sha256": _checksum(content)}, indent=1, ensure_ascii=False)
        if len(written := f"{text}\n".encode()) > MOST_BYTES:
            raise _too_large("This model's file would be")
        return written


def read_model_file(file: BinaryIO, name: str) -> ModelFile:
    """Read a model, or say what is wrong with the file of this name."""
    if size_of(file) > MOST_BYTES:
        raise _too_large(f"{name} is")
    if not _OPENING.match(file.read(1024)):
        raise InputError(f"{name} is not a modelsieve model, or its start is damaged.")
    try:
        return _from_content(json.loads(contents(file)), name)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, MemoryError):
        raise InputError(f"{name} is damaged or cut short. Save the model again.") from None


def _from_content(content: dict[str, Any], name: str) -> ModelFile:
    if content["version"] > VERSION:
        raise InputError(
            f"{name} is from a newer release: its format is {content['version']}, and this one "
            f"reads up to {VERSION}. Upgrade modelsieve."
        )
    if content.pop("sha256") != _checksum(content) or content["kind"] not in NAMES:
        raise ValueError
    arrays = {key: _unpacked(text) for key, text in content["arrays"].items()}
    return ModelFile(content["kind"], content["spec"], Model(content["values"], arrays))


def _checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _packed(array: NDArray[Any]) -> str:
    np.save(buffer := BytesIO(), array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def _unpacked(text: str) -> NDArray[Any]:
    return np.lib.format.read_array(BytesIO(base64.b64decode(text)), allow_pickle=False)


def _too_large(subject: str) -> LimitError:
    return LimitError(f"{subject} larger than a model's file may be, {MOST_BYTES >> 20} MiB.")
