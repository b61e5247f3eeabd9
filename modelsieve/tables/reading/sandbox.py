"""Running the parsers of binary formats in a child process.

They are native code that trusts the sizes a file declares, so a damaged or hostile file can
crash them or have them ask for all memory. The child is given memory and time in proportion to
the file, and its death is an error of that upload only. It is kept for the next small file.
"""

import atexit
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import IO

import polars as pl
import psutil

from modelsieve.errors import InputError, LimitError, TooLargeError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.cleaning import cleaned
from modelsieve.tables.reading.finishing import Note, Reading
from modelsieve.tables.reading.written import as_table, from_table

FORMATS = {
    "workbook": (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "workbooks:read_workbook"),
    "Parquet file": (rb"PAR1[\x00-\x08\x15-\x1f]", "arrow:read_parquet"),
    "Arrow file": (rb"ARROW1\x00\x00|\xff\xff\xff\xff", "arrow:read_arrow"),
    "SAS file": (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "labelled:read_sas"),
    "Stata file": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", "labelled:read_stata"),
    "SPSS file": (rb"\$FL[23]@", "labelled:read_spss"),
    "MATLAB file": (rb"MATLAB \d\.\d MAT-file", "matlab:read_matlab"),
}
"""Each format's first bytes, and its reader, which only the child imports."""
_ERRORS = {error.code: error for error in (InputError, LimitError, TooLargeError)}
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # Arrow's own allocators reserve far more than they use, and the limit counts that.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "RUST_BACKTRACE": "0",
    # Or polars refuses a zone that is only an offset, such as +05:30.
    "POLARS_IGNORE_TIMEZONE_PARSE_ERROR": "1",
}
_BASE_BYTES = 2**28
_RETIRE_BYTES = 2**30
_MOST_IDLE = 2
_idle: SimpleQueue["subprocess.Popen[bytes]"] = SimpleQueue()


def read_apart(file_format: str, content: bytes, options: ReadOptions, limits: Limits) -> Reading:
    """Read a file of one of the `FORMATS` in a child process."""
    child = _take_child()
    assert child.stdin and child.stdout
    # Callers pass subclasses, and the settings among them hold secrets.
    request = {
        "format": file_format,
        "options": options.model_dump(include=set(ReadOptions.model_fields)),
        "limits": limits.model_dump(include=set(Limits.model_fields)),
    }
    try:
        _send(child.stdin, json.dumps(request).encode(), content)
        answer = json.loads(_receive(child.stdout))
        table, written = _receive(child.stdout), _receive(child.stdout)
    except (EOFError, BrokenPipeError):
        raise _cause_of_death(file_format, _dismiss(child)) from None
    wanted = _idle.qsize() < _MOST_IDLE
    if answer["spent"] or not wanted:
        _dismiss(child)
    if wanted:
        _idle.put(_new_child() if answer["spent"] else child)
    if "error" in answer:
        error = _ERRORS[answer["error"]](answer["detail"])
        error.advice, error.remedies = answer["advice"], answer["remedies"]
        raise error
    notes: list[str] = [Note.of(sentence, **facts) for sentence, facts in answer["notes"]]
    spellings = from_table(pl.read_ipc(written)) if written else {}
    return Reading(pl.read_ipc(table), notes, answer["levels"], spellings)


def allow(size: int) -> None:
    """Give the running parser the memory and time for a table of about this many bytes."""
    if sys.platform != "win32":
        signal.alarm(min(30 + size // 2**19, 3600))
    if sys.platform == "linux":
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        threads = 2**25 * pl.thread_pool_size()
        wanted = psutil.Process().memory_info().data + _BASE_BYTES + threads + 32 * size
        wanted = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, ceiling))


def serve() -> None:
    """Answer requests, in the child, until the parent closes the pipe."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError):
        while True:
            request = json.loads(_receive(sys.stdin.buffer))
            options, limits = ReadOptions(**request["options"]), Limits(**request["limits"])
            # Room for the upload itself, and for the libraries that its parser imports.
            allow(limits.max_upload_bytes)
            _send(answers, *_answer(request["format"], _receive(sys.stdin.buffer), options, limits))
            if sys.platform != "win32":
                signal.alarm(0)


def _answer(
    file_format: str, content: bytes, options: ReadOptions, limits: Limits
) -> tuple[bytes, bytes, bytes]:
    read = resolve_name(f"{__package__}.{FORMATS[file_format][1]}")
    table, written = io.BytesIO(), io.BytesIO()
    answer: dict[str, object]
    try:
        allow(len(content))
        reading = cleaned(read(content, options, limits), options)
        reading.table.write_ipc(table)
        if reading.written:
            as_table(reading.written).write_ipc(written)
        notes = [(note, note.facts if isinstance(note, Note) else {}) for note in reading.notes]
        answer = {"notes": notes, "levels": reading.levels}
    except BaseException as failure:  # A Rust panic is no Exception.
        error = _as_input_error(file_format, failure)
        answer = {"error": error.code, "detail": str(error)}
        answer |= {"advice": error.advice, "remedies": error.remedies}
    answer["spent"] = psutil.Process().memory_info().rss > _RETIRE_BYTES
    return json.dumps(answer).encode(), table.getvalue(), written.getvalue()


def _as_input_error(file_format: str, failure: BaseException) -> InputError:
    if isinstance(failure, InputError):
        return failure
    if isinstance(failure, MemoryError) or "PyObject pointer is null" in str(failure):
        return _too_large(file_format)
    reason = str(failure).partition("\n")[0][:200].encode(errors="replace").decode()
    return InputError(f"The {file_format} is damaged or cut short, and cannot be read ({reason}).")


def _cause_of_death(file_format: str, status: int) -> Exception:
    if status == 1:
        return RuntimeError(f"The process that reads a {file_format} failed outside its parser.")
    # Rust aborts when it is refused memory.
    if status == -signal.SIGABRT:
        return _too_large(file_format)
    if sys.platform != "win32" and status == -signal.SIGALRM:
        return LimitError(
            f"The {file_format} takes too long to read for its size. It may be damaged."
        )
    return InputError(f"The {file_format} is damaged, and cannot be read.")


def _too_large(file_format: str) -> TooLargeError:
    hint = ", or have a stray cell far from the table" if file_format == "workbook" else ""
    return TooLargeError(
        f"The {file_format} asks for far more memory than its size explains. "
        f"It may be damaged{hint}."
    )


def _take_child() -> "subprocess.Popen[bytes]":
    with suppress(Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _dismiss(child)
        return child
    return _new_child()


def _new_child() -> "subprocess.Popen[bytes]":
    root = str(Path(__file__).parents[3])
    program = f"import sys; sys.path.append({root!r}); from {__name__} import serve; serve()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT,
        start_new_session=True,
        pipesize=2**20,
    )


def _dismiss(child: "subprocess.Popen[bytes]") -> int:
    """End a child, and return its exit status."""
    child.kill()
    with suppress(BrokenPipeError), child:
        pass
    return child.wait()


@atexit.register
def _dismiss_idle() -> None:
    while not _idle.empty():
        _dismiss(_idle.get())


def _send(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.write(len(message).to_bytes(8))
        pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    prefix = pipe.read(8)
    message = pipe.read(int.from_bytes(prefix))
    if len(prefix) < 8 or len(message) < int.from_bytes(prefix):
        raise EOFError
    return message
