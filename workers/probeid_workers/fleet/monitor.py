"""The app for Flower and Celery's own tools: `celery -A probeid_workers.fleet.monitor flower`."""

import os

from probeid.errors import UsageError
from probeid_workers.fleet.app import make_app
from probeid_workers.fleet.broker import Broker

try:
    app = make_app(Broker.parse(os.environ.get("PROBEID_BROKER", "")))
except UsageError as error:
    raise SystemExit(f"PROBEID_BROKER: {error}") from None
