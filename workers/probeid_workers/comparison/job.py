"""What a comparison is given. Like a batch, it holds questions and never their answers."""

from msgspec import Struct

from probeid.code.inventory import Inventory
from probeid.model.calls import Call
from probeid.model.comparison import Case
from probeid.model.launch import Target
from probeid_workers.admission.options import AdmissionOptions


class ComparisonJob(Struct, frozen=True):
    """Two versions of a server, with one fixture and one set of replies."""

    old: Target
    target: Target  # The new version.
    options: AdmissionOptions
    admitted: Inventory | None = None  # What the old version's code must be, if a bank says.
    inputs: tuple[tuple[Call, ...], ...] = ()  # The calls of that bank.
    case: Case | None = None  # To run this alone.
