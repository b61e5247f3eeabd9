import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from testbed.stack import MODES, Stack

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1)

# These folders start services and browsers.
LONGEST_FIRST = ("workers", "web", "service", "client", "storage", "cli")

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


@pytest.fixture(scope="session")
def embedded():
    """A running `modelsieve serve`."""
    with Stack("embedded") as stack:
        yield stack


@pytest.fixture(scope="session")
def celery():
    """A running Redis, API and Celery worker."""
    with Stack("celery") as stack:
        yield stack


@pytest.fixture(params=MODES)
def service(request):
    return request.getfixturevalue(request.param)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of ids. An archive holds the time, and all processes need the same ids."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    """Start with the long files, so that processes side by side end together."""
    tests = Path(__file__).parent
    ranks = {tests / folder: rank for rank, folder in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.parent, len(ranks)))


def pytest_sessionfinish(session):
    """A skipped test proves nothing, so under CI it fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter.stats.get("skipped"):
        reporter.write_line("\nUnder CI=true no test may be skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
