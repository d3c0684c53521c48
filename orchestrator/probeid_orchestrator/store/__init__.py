"""What ProbeID keeps on disk: banks and runs in a store, keys and the sequences seen in a home."""

from probeid_orchestrator.store.home import Home
from probeid_orchestrator.store.store import PUBLISHING, Store, StoredBank, check_name

__all__ = ["PUBLISHING", "Home", "Store", "StoredBank", "check_name"]
