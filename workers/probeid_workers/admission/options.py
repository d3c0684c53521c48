"""What the user may choose about an admission, and how it reports its progress."""

from msgspec import Struct

from probeid import limits
from probeid.model.calls import Call
from probeid.model.launch import Watch
from probeid.model.masks import Rule
from probeid.model.upstream import KnownReply, Upstream

NOT_ASKED_FOR = "left out of the admission by --tool"


class Conditions(Struct, frozen=True):
    """What the entries of an earlier bank were recorded under, and so what new ones beside them must be."""

    upstream: Upstream | None
    fixed_folders: bool
    watch: Watch


class AdmissionOptions(Struct, frozen=True, omit_defaults=True):
    """What the user may choose about a recording."""

    probes: int | None = None  # Entries per tool, at most. By default, as its code needs.
    tools: tuple[str, ...] = ()  # Empty means all.
    examples: tuple[tuple[Call, ...], ...] = ()  # Each is one call or an episode.
    rules: tuple[Rule, ...] = ()
    budget: float = limits.ADMISSION_SECONDS
    servers: int = limits.ADMISSION_SERVERS  # At once, if there is a core for each.
    timeout: float | None = None
    seed: int | None = None
    known_replies: tuple[KnownReply, ...] = ()  # The first guess at what a web API replies.
    tools_are_kept: bool = False  # They come from an earlier bank, so an update may have removed some.
    examples_are_kept: bool = False  # The same for the tools that the examples call.
    conditions: Conditions | None = None  # Set if the other tools' entries are kept.


class Progress(Struct, frozen=True):
    """How far an admission is through its present stage."""

    stage: str
    done: int
    total: int
