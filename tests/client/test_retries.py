"""A real service behind a link that loses answers, and scripted answers."""

import httpx
import pytest

from modelsieve import Client, InputError, LimitError, UnreachableError
from modelsieve.client.errors import UnexpectedAnswerError
from modelsieve.client.links import BlockingLink
from modelsieve.errors import QueueFullError, UnauthorizedError
from modelsieve.schemas.problems import Problem
from testbed.stack import free_port

JOB = {"id": "1", "kind": "fit", "status": "running", "error": None}


@pytest.fixture
def scripted(monkeypatch):
    """Gives a client that gets these answers in turn, and the pauses that it makes."""

    def client(*answers, **options):
        left, pauses = list(answers), []

        async def send(link, request):
            answer = left.pop(0)
            if isinstance(answer, BaseException):
                raise answer
            answer.request = request
            return answer

        async def sleep(link, seconds):
            pauses.append(seconds)

        monkeypatch.setattr(BlockingLink, "send", send)
        monkeypatch.setattr(BlockingLink, "sleep", sleep)
        return Client("http://127.0.0.1", **options), pauses, left

    return client


def problem(error, **headers):
    headers["content-type"] = "application/problem+json"
    return httpx.Response(error.status, json=Problem.of(error).model_dump(), headers=headers)


def job(**fields):
    return httpx.Response(200, json=JOB | {"progress": {"done": 3, "total": 8}} | fields)


def test_losing_every_first_answer_repeats_nothing(embedded, wages, monkeypatch):
    real_send, seen = BlockingLink.send, []

    async def send(link, request):
        response = await real_send(link, request)
        if request not in seen:
            seen.append(request)
            raise httpx.ReadError("lost")
        return response

    def stored(what):
        return len(embedded.client.get(f"/v1/{what}?limit=1000").json()["items"])

    monkeypatch.setattr(BlockingLink, "send", send)
    jobs, datasets = stored("jobs"), stored("datasets")
    with Client(embedded.url) as sieve:
        fit = sieve.fit(wages, response="lwage", predictors=["educ"])
        assert (stored("jobs"), stored("datasets")) == (jobs + 1, datasets)
        fit.delete()
    assert stored("jobs") == jobs


def test_passing_trouble_is_sat_out_with_growing_pauses(scripted):
    full = problem(QueueFullError("Full."), **{"retry-after": "5"})
    sieve, pauses, _ = scripted(httpx.Response(502), httpx.ConnectError("away"), full, job())
    assert sieve.job("1").status == "running"
    assert pauses == sorted(pauses) and len(pauses) == 3 and 5 < pauses[-1] < 6


@pytest.mark.parametrize(
    ("answer", "raised"),
    [
        (problem(UnauthorizedError("No key.")), UnauthorizedError),
        (problem(LimitError("Too much.")), LimitError),
        (httpx.Response(200, html="<p>Sign in</p>"), UnexpectedAnswerError),
        (httpx.Response(302), UnexpectedAnswerError),
    ],
)
def test_a_refusal_is_raised_at_once(scripted, answer, raised):
    sieve, pauses, _ = scripted(answer)
    with pytest.raises(raised):
        sieve.job("1")
    assert not pauses


def test_patience_runs_out(scripted):
    with pytest.raises(QueueFullError):
        scripted(problem(QueueFullError("Full.")), patience=0)[0].job("1")


def test_a_late_failure_has_the_class_of_a_refusal(scripted):
    failed = job(status="failed", error=Problem.of(InputError("No rows.")).model_dump())
    with pytest.raises(InputError, match="No rows"):
        scripted(job(), failed)[0].fit("example-wage", response="y")


def test_ctrl_c_cancels_the_job_that_nobody_else_could(scripted):
    cancelled = job(status="cancelled")
    sieve, _, left = scripted(job(), KeyboardInterrupt(), cancelled)
    with pytest.raises(KeyboardInterrupt):
        sieve.fit("example-wage", response="y")
    assert not left and cancelled.request.url.path == "/v1/jobs/1/cancel"


@pytest.mark.parametrize("shown", [True, None])
def test_the_bar_shows_only_where_it_is_wanted(scripted, capsys, monkeypatch, shown):
    monkeypatch.setattr("modelsieve.client.progress._DELAY_SECONDS", 0)
    sieve, _, _ = scripted(job(), job(), job(status="succeeded"), progress=shown)
    sieve.fit("example-wage", response="y")
    bar = capsys.readouterr().err
    assert ("fit running" in bar and "3/8" in bar) if shown else not bar


def test_a_wrong_address_is_named_without_its_password():
    with pytest.raises(UnreachableError, match="cannot be reached") as raised:
        Client(f"http://ann:secret@127.0.0.1:{free_port()}", patience=0).job("1")
    assert "secret" not in str(raised.value)
    with pytest.raises(UnreachableError, match="an address like"):
        Client("localhost:8000")
