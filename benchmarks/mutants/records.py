"""The stored draws: what became of each change, and the witness of each that counts."""

from pathlib import Path
from typing import Literal, TypeAlias

from msgspec.json import decode, encode

from benchmarks.mutants.sites import Change
from probeid.model.calls import Call

FOLDER = Path(__file__).with_name("drawn")

Outcome: TypeAlias = Literal[
    "search",  # Counts. Its witness came from another bank.
    "model-written",  # Counts. Its witness was written from the code.
    "start",  # The server no longer starts.
    "listing",  # It lists other tools or instructions.
    "equivalent",  # It does just what the original does. This and the next two are model-labelled.
    "unreachable",  # No tool call gets there, with this launch and fixture.
    "not compared",  # It changes only logs, notifications or the white space of JSON.
    "open",  # It still needs a witness that works, or a label.
]


class Mutant(Change, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A change that was drawn."""

    outcome: Outcome = "open"
    witness: tuple[Call, ...] = ()
    restart: bool = False  # Whether the witness needs a fresh process.

    @property
    def counts(self) -> bool:
        return self.outcome in ("search", "model-written")


def draws_of(name: str) -> list[Mutant]:
    file = FOLDER / f"{name}.jsonl"
    return [decode(line, type=Mutant) for line in file.read_bytes().splitlines()] if file.exists() else []


def mutants_of(name: str) -> list[Mutant]:
    """Those that count, in the order drawn."""
    return [mutant for mutant in draws_of(name) if mutant.counts]


def save(name: str, draws: list[Mutant]) -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.jsonl").write_bytes(b"".join(encode(mutant) + b"\n" for mutant in draws))
