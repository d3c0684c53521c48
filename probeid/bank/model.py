"""What a bank holds."""

from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.code.inventory import Inventory
from probeid.model.calls import Call, Observation, Reset
from probeid.model.coverage import CodeCoverage
from probeid.model.launch import Client, Launch, Watch
from probeid.model.listing import Listing, SupersededTool
from probeid.model.masks import Mask, Rule
from probeid.model.report import Waiver
from probeid.model.upstream import Covers, Upstream
from probeid.model.values import JsonObject

# `error` covers failures that do not set `isError`; `invalid` is input that breaks the schema on purpose.
Label: TypeAlias = Literal["real", "error", "invalid"]


class Step(Struct, frozen=True, omit_defaults=True):
    """One call of an entry, with the recorded outcome and the masks for its noise."""

    call: Call
    expected: Observation
    label: Label
    masks: tuple[Mask, ...] = ()


class Entry(Struct, frozen=True, omit_defaults=True):
    """The unit that is drawn: one call, or an episode of calls from a reset sandbox."""

    steps: tuple[Step, ...]
    tools: tuple[str, ...]  # Whose banks it belongs to. Calls to other tools are only set-up.
    reset: Reset = "none"
    example: bool = False  # Supplied by the user.
    client: Client | None = None  # If another than the bank's own. It is then always asked, and never drawn.

    @property
    def is_lone_call(self) -> bool:
        """Whether it needs neither another call nor a process of its own."""
        return len(self.steps) == 1 and self.reset != "restart"

    def last_call_of(self, tool: str) -> int:
        return max(at for at, step in enumerate(self.steps) if step.call.tool == tool)


class Trait(Struct, frozen=True):
    """One number read off an answer: the sum of the numbers, or the length of the text, at a noisy place."""

    place: str  # Such as `output.content[*].text`.
    measure: Literal["value", "length"]


class ToolProfile(Struct, frozen=True, omit_defaults=True):
    """What admission measured of one tool. The replays counted here played no part in learning masks."""

    replays: int = 0
    mismatches: int = 0
    self_distance: float = 0.0  # Mean structural distance to those replays, with no masks.
    timeout: float = 0.0  # Seconds for one call.
    seconds: float = 0.0  # What one entry usually takes, its reset included.
    weak: str = ""  # Why the bank shows little of this tool, and what would help.
    skipped: str = ""  # Why it has no entries.
    steady: tuple[Trait, ...] = ()  # Noisy, but with a distribution that holds still.
    portable: bool = False  # Its answers follow from its arguments alone, so they hold on a live connection.
    concurrent: bool = False  # It answers alike with calls in flight together.
    covers: Covers | None = None  # None if it has no entries, and in banks of the first release.


class Recording(Struct, frozen=True, omit_defaults=True):
    """The result of admission, before it is signed."""

    listing: Listing
    entries: tuple[Entry, ...]
    profiles: dict[str, ToolProfile]  # One for every listed tool.
    startups: tuple[Observation, ...] = ()  # Side effects of starting, first and second starts alike.
    # By channel: the hosts, decoys and programs that only some replays showed. Older banks have None.
    occasional: dict[str, tuple[str, ...]] | None = None
    later_tools: tuple[JsonObject, ...] = ()  # Other definitions that the trusted server listed after use.
    later_absent: tuple[str, ...] = ()  # Tools that it stopped listing.
    later_instructions: tuple[str, ...] = ()
    listing_masks: tuple[Mask, ...] = ()  # What differs in the listing from one start to the next.
    superseded_tools: tuple[SupersededTool, ...] = ()
    rules: tuple[Rule, ...] = ()
    notes: tuple[str, ...] = ()  # What admission could not do, for the user to read.
    upstream: Upstream | None = None  # None if it was not isolated, or every request got `200 {}`.
    inventory: Inventory | None = None  # None for a remote server, and in banks of the first release.
    coverage: CodeCoverage | None = None  # None in banks of the first release.
    fixed_folders: bool = False  # Its observations have fixed places for the folders of the server's code.
    watch: Watch = Watch()

    @property
    def binds_launch(self) -> bool:
        """Whether a new setting that loads code or weakens TLS refuses."""
        return not self.watch.is_of_first_release


class Bank(Struct, frozen=True):
    """A recording with all that is signed along with it."""

    name: str
    lineage: str  # Shared by a bank and those that replace it; sequence numbers count within it.
    sequence: int
    created: datetime
    expires: datetime
    launch: Launch
    recording: Recording
    fixture: bytes  # An archive made by `probeid.bank.fixture`.
    waivers: tuple[Waiver, ...] = ()
