"""The Celery settings that workers, orchestrators and Flower share."""

from celery import Celery
from kombu import Exchange, Queue

from probeid import limits
from probeid_workers.fleet import wire
from probeid_workers.fleet.broker import Broker


def make_app(broker: Broker) -> Celery:
    """Celery only carries tickets to idle processes. Retrying and cancelling are the executor's job."""
    app = Celery("probeid", set_as_current=False)
    app.conf.update(
        broker_url=broker.url_with_password,
        broker_use_ssl=broker.tls or None,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "global_keyprefix": wire.CELERY_PREFIX,
            # A visibility time-out is no heartbeat: it would rerun healthy tasks that are merely long.
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": limits.BROKER_REPLY_SECONDS,
            "socket_connect_timeout": limits.BROKER_REPLY_SECONDS,
            "socket_keepalive": True,
            "health_check_interval": 10,
        },
        accept_content=["msgpack"],
        result_accept_content=["msgpack"],
        task_serializer="msgpack",
        result_serializer="msgpack",
        event_serializer="msgpack",
        task_ignore_result=True,
        task_queues=[
            Queue(name, Exchange(name), routing_key=name, expires=limits.BROKER_KEY_SECONDS)
            for name in (wire.BATCHES, wire.ADMISSIONS)
        ],
        task_default_queue=wire.BATCHES,
        task_create_missing_queues=False,
        worker_pool="prefork",
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_disable_rate_limits=True,
        worker_send_task_events=True,
        worker_lost_wait=1.0,
        worker_proc_alive_timeout=60.0,
    )
    return app
