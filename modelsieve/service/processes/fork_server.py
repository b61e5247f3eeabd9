"""Loads the kernels once, then forks a request process for each socket that the API sends it.

A new process is ready in milliseconds and shares the loaded code, so killing one costs little.
Nothing here may compute with polars or obstore, whose thread pools do not survive a fork.
multiprocessing's own fork server would import the main script again in every child, and leave a
folder behind at each SIGTERM.

A fork is safe only if no other thread holds a lock, so the pool starts this process with
libraries' threads turned off. One remains, which polars starts on import and has no switch for. It
deletes the files that a query spills, and so is asleep for good in a process that runs no query.
"""

import gc
import os
import signal
import socket
import warnings
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from modelsieve.reports.base import Chart
from modelsieve.reports.images import render_chart
from modelsieve.service.processes.channel import Channel
from modelsieve.service.processes.child import serve
from modelsieve.workers import warmup


def warm_up() -> None:
    """Load the kernels, the handlers, and the charts' fonts, which would load on first use."""
    for name in ("batches", "catalogue", "datasets", "jobs", "results"):
        import_module(f"modelsieve.service.handlers.{name}")
    render_chart(Chart("", lambda figure: figure.add_subplot()), "svg")
    warmup.warm_up()


def main() -> None:
    # A signal to the whole group must leave the API its time to finish the requests under way.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    gc.set_threshold(50_000)
    warm_up()
    # Python 3.12 and later warn of any second thread, the sleeping one too.
    warnings.filterwarnings("ignore", ".*is multi-threaded, use of fork", DeprecationWarning)
    api = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the children.
    while descriptors := socket.recv_fds(api, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as end, suppress(OSError):
            if os.fork() == 0:
                _become_child(end)


def _become_child(end: socket.socket) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        serve(Channel(end))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
    # Nothing is left to save, and tearing the compiler down takes a while.
    os._exit(0)
