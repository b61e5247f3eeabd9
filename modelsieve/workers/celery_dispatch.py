"""Offers as Celery messages, and endings over Redis publish and subscribe."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, urlsplit

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError
from redis.connection import parse_url

from modelsieve.errors import StorageError
from modelsieve.settings import REDIS_TRANSPORT_OPTIONS
from modelsieve.storage.redis_connection import PREFIX, connect, reaching_redis

log = logging.getLogger(__name__)

TASK = "modelsieve.work"
QUEUE = f"{PREFIX}offers"

_LOOK_SECONDS = 1


def celery_app(redis_url: str, **transport_defaults: object) -> Celery:
    """Return an app that only wakes workers. Leases, retries and results are in the job record."""
    # Celery reads a URL its own way: it crashes on redis-py's options, and trusts any certificate.
    given = parse_url(redis_url)  # type: ignore[no-untyped-call]
    user, password = (quote(given.get(part, ""), safe="") for part in ("username", "password"))
    server = urlsplit(redis_url).netloc.rpartition("@")[2]
    broker = f"redis://{user}:{password}@{server}/{given.get('db', 0)}"
    tls = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    tls |= {name: value for name, value in given.items() if name.startswith("ssl_")}
    app = Celery("modelsieve", set_as_current=False)
    app.conf.update(
        # Not `broker_url`, which another program's CELERY_BROKER_URL would override.
        broker_read_url=broker,
        broker_write_url=broker,
        broker_use_ssl=tls if redis_url.startswith("rediss") else None,
        broker_transport_options={
            "global_keyprefix": PREFIX,
            "socket_connect_timeout": 1,
            # Emulated acknowledgements are writes, and Celery dies when a full Redis refuses one.
            "ack_emulation": False,
            **transport_defaults,
            **{name: given[name] for name in REDIS_TRANSPORT_OPTIONS if name in given},
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_default_queue=QUEUE.removeprefix(PREFIX),
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
    )
    return app


class CeleryDispatch:
    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url, max_retries=0, socket_timeout=3)
        self._redis = connect(redis_url)
        # Channels belong to the whole server, so each database needs names of its own.
        database = self._redis.get_connection_kwargs().get("db", 0)
        self._ended, self._workers = (f"{PREFIX}{database}:{name}" for name in ("ended", "workers"))
        self._stopped = threading.Event()

    def offer(self, job_id: str, tasks: int) -> None:
        """Send at most one offer a worker, since a woken one works until nothing waits."""
        try:
            with self._redis.pipeline(transaction=False) as ask:
                ((_, workers),), unread = ask.pubsub_numsub(self._workers).llen(QUEUE).execute()
            for _ in range(min(tasks, max(workers, 1) - unread)):
                self._send(job_id)
        except (KombuError, RedisError, OSError):
            log.warning("An offer was not sent; the sweeper will repeat it")

    def announce(self, job_id: str) -> None:
        with suppress(RedisError):
            self._redis.publish(self._ended, job_id)

    def start(self, on_ended: Callable[[str], None]) -> None:
        self._subscribe(self._ended, on_ended)
        with suppress(RedisError, KombuError, OSError), self._app.producer_or_acquire() as producer:
            producer.connection.ensure_connection(max_retries=0)

    def enlist(self) -> None:
        """Count this process as a worker, for as long as its subscription lives."""
        self._subscribe(self._workers, lambda message: None)

    def stop(self) -> None:
        self._stopped.set()

    def probe(self) -> None:
        """Raise if the user lacks the channels, which would otherwise only make every wait slow."""
        with reaching_redis(self._redis), self._redis.pubsub() as pubsub:
            self._redis.publish(self._workers, "")
            pubsub.subscribe(self._ended)
            pubsub.get_message(timeout=1)

    def size(self) -> int:
        with reaching_redis(self._redis):
            return int(self._redis.pubsub_numsub(self._workers)[0][1])

    def _send(self, job_id: str) -> None:
        with self._app.producer_or_acquire() as producer:
            try:
                self._app.send_task(TASK, (job_id,), producer=producer)
            except (KombuError, RedisError):
                # After a failover, this connection leads to a replica. It is made anew when used.
                producer.connection.collect()
                raise

    def _subscribe(self, channel: str, on_message: Callable[[str], None]) -> None:
        def keep_listening() -> None:
            while not self._stopped.is_set():
                with suppress(StorageError, OSError), reaching_redis(self._redis):
                    self._listen(channel, on_message)
                self._stopped.wait(0.2)

        threading.Thread(target=keep_listening, name=channel, daemon=True).start()

    def _listen(self, channel: str, on_message: Callable[[str], None]) -> None:
        """Pass on a channel's messages, for as long as the subscription is on the primary."""
        own_channel = f"{channel}:{secrets.token_hex(8)}"
        with self._redis.pubsub(ignore_subscribe_messages=True) as pubsub:
            pubsub.subscribe(channel, own_channel)
            while not self._stopped.is_set():
                next_look = time.monotonic() + _LOOK_SECONDS
                while (left := next_look - time.monotonic()) > 0:
                    if message := pubsub.get_message(timeout=left):
                        on_message(message["data"])
                # This changes nothing, but a replica refuses it. So a process that has nothing to
                # write still learns of a failover.
                self._redis.delete(f"{PREFIX}nothing")
                if not self._redis.pubsub_numsub(own_channel)[0][1]:
                    return
