"""What ProbeID keeps on disk: banks and runs in a store, keys and sequence floors in a home."""

from probeid_orchestrator.store.home import Home
from probeid_orchestrator.store.store import Store, StoredBank, check_name

__all__ = ["Home", "Store", "StoredBank", "check_name"]
