"""A Celery worker: the process that takes offers from Redis, and keeps its children alive."""

import os
import signal
from contextlib import suppress

import psutil
from celery import signals

from modelsieve import logs
from modelsieve.errors import StorageFullError, UnavailableError
from modelsieve.settings import Settings
from modelsieve.storage.redis_records import RedisRecords
from modelsieve.workers import celery_child
from modelsieve.workers.celery_child import NOTICE, was_notified
from modelsieve.workers.celery_dispatch import CeleryDispatch, celery_app


def run_worker(settings: Settings, redis_url: str, concurrency: int) -> bool:
    """Run a worker until it ends, and return whether that was because it was asked to."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [NOTICE])
    # An outage passes, and Celery waits for that. A refusal does not.
    with suppress(UnavailableError, StorageFullError):
        RedisRecords(redis_url, settings.allow_volatile_redis).probe()
        CeleryDispatch(redis_url).probe()
    app = celery_app(redis_url)
    app.conf.update(
        # As on macOS, everywhere: each child is a new interpreter, which imports its task.
        worker_pool_start_method="spawn",
        include=[celery_child.__name__],
        # A primary that becomes a replica answers Celery's wait with an error, which would end it.
        broker_channel_error_retry=True,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        # A first start compiles the kernels before a child reports in.
        worker_proc_alive_timeout=900,
    )
    stopping = False

    def stop(**_: object) -> None:
        nonlocal stopping
        stopping = True
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.send_signal(NOTICE)

    signals.setup_logging.connect(lambda **_: logs.configure(settings.log_level), weak=False)
    signals.worker_shutting_down.connect(stop, weak=False)
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    name = f"--hostname=modelsieve-{os.getpid()}@%h"
    with suppress(SystemExit):
        app.start(["--quiet", "worker", f"--concurrency={concurrency}", name, *options])
    return stopping and not was_notified()
