"""A Celery worker, whose child processes each hold a runner."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_bool
from multiprocessing import RawValue

from celery import signals

from modelsieve import logs
from modelsieve.settings import Settings
from modelsieve.workers.celery_dispatch import TASK, CeleryDispatch, celery_app

log = logging.getLogger(__name__)


def run_worker(settings: Settings, redis_url: str, concurrency: int) -> bool:
    """True if it ended because it was asked to."""
    app = celery_app(redis_url)
    # Shared with the forked children, which hand their tasks back when it is set.
    stopping, broken = RawValue(c_bool, False), RawValue(c_bool, False)
    drain: Callable[[], None]

    def prepare_child(**_: object) -> None:
        nonlocal drain
        try:
            drain = _prepare(settings, redis_url, lambda: stopping.value)
        except Exception:
            # Celery would swallow this, and keep a worker that takes offers and runs nothing.
            log.exception("The worker cannot start")
            broken.value = True
            os.kill(os.getppid(), signal.SIGTERM)

    def work(job_id: str) -> None:
        drain()

    def stop(**_: object) -> None:
        stopping.value = True

    app.task(name=TASK)(work)
    signals.setup_logging.connect(lambda **_: logs.configure(settings.log_level), weak=False)
    signals.worker_process_init.connect(prepare_child, weak=False)
    signals.worker_shutting_down.connect(stop, weak=False)
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    name = f"--hostname=modelsieve-{os.getpid()}@%h"
    with suppress(SystemExit):
        app.start(["--quiet", "worker", f"--concurrency={concurrency}", name, *options])
    return stopping.value and not broken.value


def _prepare(
    settings: Settings, redis_url: str, stopping: Callable[[], bool]
) -> Callable[[], None]:
    # Imported after the fork, which the thread pools of polars and obstore do not survive.
    from modelsieve.storage.store import Store
    from modelsieve.workers.queue import Queue
    from modelsieve.workers.runner import Runner
    from modelsieve.workers.sweeper import Sweeper
    from modelsieve.workers.warmup import warm_up, yield_to_the_api

    warm_up()
    yield_to_the_api()
    store, dispatch = Store(settings), CeleryDispatch(redis_url)
    queue = Queue(store, dispatch, settings)
    Sweeper(store, queue, settings, dispatch).start()
    dispatch.enlist()
    return Runner(store, queue, settings, stopping).drain
