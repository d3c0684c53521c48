"""What the operator chose for a sweep."""

from dataclasses import dataclass

from probeid import limits
from probeid_orchestrator.engine.check import CheckOptions
from probeid_workers.admission.options import AdmissionOptions


@dataclass(frozen=True)
class Settings:
    """How a sweep records and verifies its servers."""

    check: CheckOptions
    admission: AdmissionOptions
    fixture: bytes
    false_discovery_rate: float
    follow_versions: bool = False
    full_every: int = limits.FULL_CHECK_SWEEPS
