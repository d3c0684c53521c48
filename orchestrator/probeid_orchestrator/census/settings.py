"""What the operator chose for a sweep."""

from dataclasses import dataclass
from functools import cached_property

from probeid import limits
from probeid.bank.fixture import digest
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

    @cached_property
    def fixture_digest(self) -> str:
        return digest(self.fixture)
