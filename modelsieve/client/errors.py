"""The service's problems as the exceptions that it raised, and the client's own."""

import inspect
import warnings
from contextlib import suppress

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


def media_type(response: httpx.Response) -> str:
    """Return the answer's content type without parameters, which a proxy may add."""
    content_type: str = response.headers.get("content-type", "")
    return content_type.partition(";")[0].strip().lower()


def refusal(response: httpx.Response) -> ModelsieveError:
    """Return the error for an answer that is not the one asked for."""
    if media_type(response) == "application/problem+json":
        with suppress(ValueError):  # A gateway's own problems may have other fields.
            problem = Problem.model_validate_json(response.content)
            if problem.type != "about:blank":
                return error_for(problem)
            return UnexpectedAnswerError(problem.detail)
    asked = response.url.copy_with(userinfo=b"")
    answered = f"{asked} answered {response.status_code} {response.reason_phrase}"
    if response.has_redirect_location:
        return UnexpectedAnswerError(
            f"{answered}, and points to {asked.join(response.headers['location'])}. Redirects are "
            "not followed, so give the client the service's own address."
        )
    return UnexpectedAnswerError(f"{answered}, not as modelsieve does.")


def warn(sentences: list[str]) -> None:
    """Raise warnings at the caller's own line, however deep in the client this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith((__package__, "contextlib")):
        frame, level = frame.f_back, level + 1
    for sentence in sentences:
        warnings.warn(sentence, ModelsieveWarning, stacklevel=level)
