"""One process of the local pool. It ends when its pipe closes, so it never outlives the API."""

import os
import signal
import sys
import threading
from contextlib import suppress

from modelsieve import logs
from modelsieve.settings import Settings
from modelsieve.storage.store import Store
from modelsieve.workers.queue import Queue
from modelsieve.workers.runner import Runner
from modelsieve.workers.warmup import warm_up, yield_to_the_api


class _Pipe:
    def __init__(self) -> None:
        # Whatever a library prints goes to the log, not into the pool's pipe.
        self._pool = os.dup(1)
        os.dup2(2, 1)

    def say(self, line: str) -> bool:
        """Write a line to the pool, and return whether the pool is still there."""
        with suppress(OSError):
            return bool(os.write(self._pool, f"{line}\n".encode()))
        return False

    def offer(self, job_id: str, tasks: int) -> None:
        self.say(f"offer {job_id}")

    def announce(self, job_id: str) -> None:
        self.say(f"ended {job_id}")


def main() -> None:
    pipe, woken, stopping = _Pipe(), threading.Event(), threading.Event()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    logs.configure(settings.log_level)
    if sys.argv[1] == "warm":
        warm_up()
    yield_to_the_api()
    if not pipe.say("loaded"):
        return  # Opening the store would make its folder again, if that was a temporary one.

    def listen() -> None:
        while os.read(0, 4096):
            woken.set()
            pipe.say("ready")
        stopping.set()
        woken.set()

    threading.Thread(target=listen, daemon=True).start()
    store = Store(settings)
    runner = Runner(store, Queue(store, pipe, settings), settings, stopping.is_set)
    pipe.say("ready")
    while not stopping.is_set():
        runner.drain()
        woken.wait()
        woken.clear()


if __name__ == "__main__":
    main()
    # Nothing is left to save, and tearing the compiler down takes a while.
    os._exit(0)
