"""Offers as Celery messages, and endings over Redis publish and subscribe."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from modelsieve.storage.redis_records import PREFIX, connect, reaching_redis

log = logging.getLogger(__name__)

TASK = "modelsieve.work"
QUEUE = f"{PREFIX}offers"
_ENDED = f"{PREFIX}ended"
_WORKERS = f"{PREFIX}workers"


def celery_app(redis_url: str) -> Celery:
    """Celery only wakes workers. Leases, retries and results are the job record's business."""
    app = Celery("modelsieve", broker=redis_url, set_as_current=False)
    app.conf.update(
        task_default_queue=QUEUE,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        # A first start compiles the kernels before a child reports in.
        worker_proc_alive_timeout=900,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Emulated acknowledgements are writes, which a full Redis refuses, and Celery dies of it.
        broker_transport_options={"socket_connect_timeout": 1, "ack_emulation": False},
    )
    return app


class CeleryDispatch:
    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url)
        self._app.conf.broker_transport_options |= {"max_retries": 0, "socket_timeout": 3}
        self._redis = connect(redis_url)
        self._stopped = threading.Event()

    def offer(self, job_id: str, tasks: int) -> None:
        """A woken worker works until nothing waits, so more offers than workers serve nobody."""
        try:
            with self._redis.pipeline(transaction=False) as ask:
                ((_, workers),), unread = ask.pubsub_numsub(_WORKERS).llen(QUEUE).execute()
            for _ in range(min(tasks, max(workers, 1) - unread)):
                self._app.send_task(TASK, (job_id,))
        except (KombuError, RedisError, OSError):
            log.warning("An offer was not sent; the sweeper will repeat it")

    def announce(self, job_id: str) -> None:
        with suppress(RedisError):
            self._redis.publish(_ENDED, job_id)

    def start(self, on_ended: Callable[[str], None]) -> None:
        self._subscribe(_ENDED, on_ended)
        with suppress(RedisError, KombuError, OSError):
            self._warn_if_forgetful()
            with self._app.producer_or_acquire() as producer:
                producer.connection.ensure_connection(max_retries=0)

    def enlist(self) -> None:
        """Count this process as a worker, for as long as its subscription lives."""
        self._subscribe(_WORKERS, lambda message: None)

    def stop(self) -> None:
        self._stopped.set()

    def size(self) -> int:
        with reaching_redis():
            return int(self._redis.pubsub_numsub(_WORKERS)[0][1])

    def _subscribe(self, channel: str, on_message: Callable[[str], None]) -> None:
        def listen() -> None:
            while not self._stopped.is_set():
                pubsub = self._redis.pubsub(ignore_subscribe_messages=True)
                with suppress(RedisError, OSError), pubsub:
                    pubsub.subscribe(channel)
                    while not self._stopped.is_set():
                        if message := pubsub.get_message(timeout=1):
                            on_message(message["data"])
                self._stopped.wait(0.2)

        threading.Thread(target=listen, name=channel, daemon=True).start()

    def _warn_if_forgetful(self) -> None:
        info = self._redis.info()
        if not info.get("aof_enabled") or info.get("maxmemory_policy") != "noeviction":
            log.warning(
                "Redis can forget jobs. Run it with `appendonly yes` and "
                "`maxmemory-policy noeviction`."
            )
