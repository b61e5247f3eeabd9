"""Every error that a caller can act on. The message names the cause and what to do."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self


class ModelsieveError(Exception):
    """The class gives the RFC 9457 status, code and title; the message is the detail."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal-error"
    title: ClassVar[str] = "Internal error"

    advice: str = ""
    """The sentence of the message that says in the API's terms what `remedies` hold as data."""
    remedies: Sequence[dict[str, Any]] = ()
    """Each is the body of a `schemas.problems.Remedy`."""

    @classmethod
    def offering(cls, cause: str, advice: str, *options: dict[str, Any], route: str = "") -> Self:
        """Return an error that a form can mend: by any one of the `options`, or at a `route`."""
        error = cls(f"{cause} {advice}".rstrip())
        error.advice = advice
        error.remedies = [{"route": route}] if route else [{"options": one} for one in options]
        return error

    def followed_by(self, sentence: str) -> Self:
        """Return the same error with one more sentence."""
        self.args = (f"{self} {sentence}",)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Crosses to another process with its message, whatever its constructor takes."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class InputError(ModelsieveError):
    status, code, title = 422, "invalid-input", "The input cannot be used"


class LimitError(InputError):
    code, title = "over-limit", "The input is past a limit"


class TooLargeError(LimitError):
    status, code, title = 413, "too-large", "The upload is too large"


class UnauthorizedError(ModelsieveError):
    status, code, title = 401, "unauthorized", "An API key is needed"


class ForbiddenError(ModelsieveError):
    status, code, title = 403, "forbidden", "The request is not allowed"


class NotFoundError(ModelsieveError):
    status, code, title = 404, "not-found", "Not found"


class StalledError(ModelsieveError):
    status, code, title = 408, "stalled", "The request's body stopped arriving"


class ConflictError(ModelsieveError):
    status, code, title = 409, "conflict", "The request conflicts with what is stored"


class MissingBlobError(ModelsieveError):
    status, code, title = 410, "gone", "Stored data is missing"

    def __init__(self, key: str) -> None:
        super().__init__(
            f"The blob {key} is not in storage. Unless it was just deleted, the blob store is "
            "incomplete, or the API and the workers do not share it."
        )


class EncodingError(ModelsieveError):
    status, code, title = 415, "unsupported-encoding", "The body's encoding is not supported"


class QueueFullError(ModelsieveError):
    status, code, title = 429, "queue-full", "Too many jobs are waiting"


class WorkerLostError(ModelsieveError):
    code, title = "worker-lost", "The job's worker kept dying"


class StorageError(ModelsieveError):
    """Records or blobs cannot be used as things stand."""


class UnavailableError(StorageError):
    status, code, title = 503, "unavailable", "Storage cannot be reached"


class StartingError(UnavailableError):
    code, title = "starting", "The service is starting"


class StorageFullError(StorageError):
    status, code, title = 507, "storage-full", "Storage is full"


class StorageRefusedError(StorageError):
    """Storage refuses for a cause that waiting will not mend, so the operator must."""

    code, title = "storage-refused", "Storage is set up wrongly"
