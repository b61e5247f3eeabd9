"""Stored models, kept in memory for the next prediction."""

import threading

from cachetools import LRUCache
from pydantic_core import to_json

from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.storage.blobs import Blobs
from modelsieve.storage.jobs import JobRecord
from modelsieve.storage.outcomes import read_model

_CACHE_BYTES = 2**25


class Models:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs, self._lock = blobs, threading.Lock()
        self._cache: LRUCache[str, Model] = LRUCache(_CACHE_BYTES, _size)

    def of(self, job: JobRecord) -> Model:
        """Return a job's model. Its blob never changes, so the cache is never stale."""
        job.require_output()
        with self._lock:
            model = self._cache.get(job.outcome_key)
        if model is None:
            with self._blobs.reader(job.outcome_key) as file:
                model = read_model(file)
            if model is None:
                raise InputError(f"This {job.spec['kind']} job has no model to predict with.")
            with self._lock:
                self._cache[job.outcome_key] = model
        return model


def _size(model: Model) -> int:
    """Return a model's bytes. One larger than the cache counts as filling it."""
    arrays = sum(array.nbytes for array in model.arrays.values())
    return min(arrays + 10 * len(to_json(model.values)), _CACHE_BYTES)
