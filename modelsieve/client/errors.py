"""The service's problems as the exceptions that it raised, and the client's own."""

import inspect
import warnings

import httpx

from modelsieve import errors
from modelsieve.errors import ModelsieveError
from modelsieve.schemas.problems import Problem


class UnreachableError(ModelsieveError):
    status, code, title = 503, "unreachable", "The service cannot be reached"


class UnexpectedAnswerError(ModelsieveError):
    """The answer is not modelsieve's, as from a proxy or a wrong address."""

    status, code, title = 502, "unexpected-answer", "The answer is not understood"


class JobCancelledError(ModelsieveError):
    status, code, title = 409, "cancelled", "The work was cancelled"


class ModelsieveWarning(UserWarning):
    """Something to know of a frame or a prediction, such as a level that the model never saw."""


_CLASSES = {
    f"urn:modelsieve:{error.code}": error
    for error in vars(errors).values()
    if isinstance(error, type) and issubclass(error, ModelsieveError) and "code" in vars(error)
}


def error_for(problem: Problem) -> ModelsieveError:
    error = _CLASSES.get(problem.type, ModelsieveError)
    # Past the constructor, which may expect the parts of a message.
    return error.__new__(error, problem.detail)


def refusal(response: httpx.Response) -> ModelsieveError:
    if response.headers.get("content-type") == "application/problem+json":
        problem = Problem.model_validate_json(response.content)
        if problem.type != "about:blank":
            return error_for(problem)
        return UnexpectedAnswerError(problem.detail)
    return UnexpectedAnswerError(
        f"{response.url.copy_with(userinfo=b'')} answered {response.status_code} "
        f"{response.reason_phrase}, not as modelsieve does."
    )


def warn(sentences: list[str]) -> None:
    """At the caller's own line, however deep in the client this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith((__package__, "contextlib")):
        frame, level = frame.f_back, level + 1
    for sentence in sentences:
        warnings.warn(sentence, ModelsieveWarning, stacklevel=level)
