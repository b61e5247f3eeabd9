"""One child of a Celery worker. It inherits only the environment, and holds a runner."""

import logging
import os
import signal
from collections.abc import Callable
from functools import cache

from celery import shared_task, signals

from modelsieve import logs
from modelsieve.settings import load_settings
from modelsieve.workers.celery_dispatch import TASK, CeleryDispatch

log = logging.getLogger(__name__)

NOTICE = signal.SIGUSR2
"""From the parent, that it is stopping; from a child, that it cannot start.

The signal is blocked, so it stays pending, and any thread can see it even while the main one is
in native code.
"""


def was_notified() -> bool:
    return NOTICE in signal.sigpending()


def work(job_id: str) -> None:
    _drain()()


def _start(**_: object) -> None:
    try:
        _drain()
    except Exception:
        # Celery would swallow this, and keep a worker that takes offers and runs nothing.
        log.exception("The worker cannot start")
        os.kill(os.getppid(), NOTICE)
        os.kill(os.getppid(), signal.SIGTERM)


@cache
def _drain() -> Callable[[], None]:
    # The parent imports this module too, and needs none of these.
    from modelsieve.storage.store import Store
    from modelsieve.workers.queue import Queue
    from modelsieve.workers.runner import Runner
    from modelsieve.workers.sweeper import Sweeper
    from modelsieve.workers.warmup import warm_up, yield_to_the_api

    settings = load_settings()
    assert settings.redis_url
    logs.configure(settings.log_level)
    warm_up()
    yield_to_the_api()
    store, dispatch = Store(settings), CeleryDispatch(settings.redis_url)
    queue = Queue(store, dispatch, settings)
    Sweeper(store, queue, settings, dispatch).start()
    dispatch.enlist()
    return Runner(store, queue, settings, was_notified).drain


shared_task(name=TASK)(work)
signals.worker_process_init.connect(_start)
