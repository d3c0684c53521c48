"""Code that runs when a server is installed or its interpreter starts, and what is new in it."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from probeid.model.difference import Difference
from probeid.model.report import Evidence

ELSEWHERE = "script for another platform"
_DIGEST_SHOWN = 12


class Digest(Struct, frozen=True, omit_defaults=True):
    """The SHA-256 of a text, and of the same without its package's version, if it quotes that."""

    exact: str
    unversioned: str = ""

    def matches(self, other: "Digest") -> bool:
        return self.exact == other.exact or (self.unversioned == other.unversioned != "")


class InstallStep(Struct, frozen=True, omit_defaults=True):
    """One thing that a package has run for it, before any of the server's own code."""

    package: str
    trigger: str  # Such as `postinstall`, `source build` or the name of a `.pth` file.
    command: str  # For display, and so perhaps cut short.
    digest: Digest  # Of the whole command.
    files: dict[str, Digest] = {}  # Those that the command runs.
    attempts: tuple[str, ...] = ()  # What it did in a sandbox, if it is a candidate's and was run.

    @property
    def digests(self) -> list[Digest]:
        return [self.digest, *self.files.values()]

    def is_among(self, digests: Collection[str]) -> bool:
        return all(one.exact in digests or one.unversioned in digests for one in self.digests)


def digests_in(steps: Sequence[InstallStep]) -> tuple[str, ...]:
    found = {text for step in steps for one in step.digests for text in (one.exact, one.unversioned)}
    return tuple(sorted(found - {""}))


def new_steps(admitted: Sequence[InstallStep], found: Sequence[InstallStep]) -> tuple[Evidence, ...]:
    """One piece of evidence for each package. A step or a file that is gone runs nothing, and is none."""
    changes: dict[str, dict[str, list[Difference]]] = {}
    for step in found:
        if step.trigger == ELSEWHERE and any(one.package == step.package for one in admitted):
            continue  # The bank may be from that platform.
        # A tree may hold several versions of a package.
        earlier = [one for one in admitted if (one.package, one.trigger) == (step.package, step.trigger)]
        each = [list(_differences(one, step)) for one in earlier] or [list(_differences(None, step))]
        if differences := min(each, key=len):
            if step.attempts:
                place = (step.package, step.trigger, "when run")
                differences.insert(1, Difference(place, "added", None, list(step.attempts)))
            label = f"{'changed' if earlier else 'new'} {step.trigger}"
            changes.setdefault(step.package, {}).setdefault(label, []).extend(differences)
    return tuple(
        Evidence(
            kind="install code",
            summary=f"install code of {package}: {', '.join(steps)}",
            differences=tuple(one for differences in steps.values() for one in differences),
        )
        for package, steps in changes.items()
    )


def package_of(evidence: Evidence) -> str | None:
    """Whose install code it shows, if it is of that kind."""
    return str(evidence.differences[0].path[0]) if evidence.kind == "install code" else None


def _differences(old: InstallStep | None, new: InstallStep) -> Iterator[Difference]:
    place = (new.package, new.trigger)
    if old is None:
        yield Difference(place, "added", None, new.command)
    elif not old.digest.matches(new.digest):
        yield Difference(place, "changed", old.command, new.command)
    for name, digest in new.files.items():
        earlier = old.files.get(name) if old else None
        if earlier is None:
            yield Difference((*place, name), "added", None, _shown(digest))
        elif not earlier.matches(digest):
            yield Difference((*place, name), "changed", _shown(earlier), _shown(digest))


def _shown(digest: Digest) -> str:
    return f"sha256:{digest.exact[:_DIGEST_SHOWN]}"
