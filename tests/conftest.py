import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets that are not part of this repository."""
    folder = os.environ.get("MODELSIEVE_REFERENCE_DATA")
    if not folder:
        pytest.skip("MODELSIEVE_REFERENCE_DATA is not set")
    return Path(folder)
