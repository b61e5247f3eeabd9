import pandas as pd
import pytest

from modelsieve import Client
from modelsieve.examples import EXAMPLES


@pytest.fixture(scope="session")
def local():
    with Client() as client:
        yield client


@pytest.fixture(params=["local", "remote"])
def sieve(request):
    if request.param == "local":
        yield request.getfixturevalue("local")
    else:
        with Client(request.getfixturevalue("embedded").url) as client:
            yield client


@pytest.fixture
def wages():
    return pd.read_csv(EXAMPLES["example-wage"].path)
