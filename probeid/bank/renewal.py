"""Puts a new recording of some tools into a bank, and leaves all else that it signs as it was."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import filterfalse
from typing import TypeVar

from msgspec.structs import replace

from probeid.bank.model import Entry, Recording
from probeid.errors import UsageError
from probeid.model.masks import Mask
from probeid.model.upstream import Upstream

T = TypeVar("T")


def keeps_entries(earlier: Recording, tools: Collection[str]) -> bool:
    """Whether recording only these tools leaves the entries of others to be kept."""
    return bool(tools) and any(tool not in tools for entry in earlier.entries for tool in entry.tools)


def with_tools_renewed(
    earlier: Recording, new: Recording, tools: Sequence[str], *, signs_code: bool
) -> Recording:
    """`new` was recorded under the conditions of `earlier`.

    Unless `signs_code`, the bank keeps its digests, so the new code is still held to all of it.
    """
    if set(new.listing.unwatched) != set(earlier.listing.unwatched):
        raise UsageError(
            "The other tools were recorded in another kind of sandbox: use that, or drop --tool."
        )
    definitions = earlier.listing.tools | {tool: new.listing.tools[tool] for tool in tools}
    kept, notes = _kept_entries(earlier, tools)
    fresh = [
        replace(entry, tools=own)
        for entry in new.entries
        if ((own := tuple(tool for tool in entry.tools if tool in tools)) or entry.client)
        and _called(entry) <= definitions.keys()
    ]
    if lost := [tool for tool in tools if _counts(new.entries)[tool] and not _counts(fresh)[tool]]:
        added = ", ".join(new.listing.tools.keys() - definitions.keys())
        raise UsageError(f"{lost[0]} is reached through a new tool: give that to --tool as well ({added}).")
    code = new if signs_code else earlier
    inventory = code.inventory and replace(
        code.inventory, install_code=earlier.inventory.install_code if earlier.inventory else None
    )
    summary = f"Recorded anew: {', '.join(tools)}. All else is as it was admitted before."
    return replace(
        earlier,
        listing=replace(earlier.listing, tools=definitions, packages=code.listing.packages),
        entries=(*kept, *fresh),
        profiles=earlier.profiles | {tool: new.profiles[tool] for tool in tools},
        later_tools=_renewed(earlier.later_tools, new.later_tools, lambda one: one["name"] in tools),
        later_absent=_renewed(earlier.later_absent, new.later_absent, lambda tool: tool in tools),
        listing_masks=_renewed(earlier.listing_masks, new.listing_masks, lambda mask: _is_about(mask, tools)),
        superseded_tools=_renewed(
            earlier.superseded_tools, new.superseded_tools, lambda one: one.definition["name"] in tools
        ),
        occasional=_occasional(earlier, new),
        rules=(*earlier.rules, *(rule for rule in new.rules if rule not in earlier.rules)),
        notes=tuple(dict.fromkeys((*earlier.notes, *new.notes, summary, *notes))),
        upstream=_joined(earlier.upstream, new.upstream),
        watch=new.watch,  # It may know more late tools, or a longer pause.
        inventory=inventory,
        coverage=None,  # Each was measured on other entries.
    )


def _renewed(earlier: Iterable[T], new: Iterable[T], is_renewed: Callable[[T], bool]) -> tuple[T, ...]:
    return (*filterfalse(is_renewed, earlier), *filter(is_renewed, new))


def _kept_entries(earlier: Recording, tools: Collection[str]) -> tuple[list[Entry], list[str]]:
    """An episode that calls a renewed tool holds that tool's old answers, so it cannot stay."""
    kept = [entry for entry in earlier.entries if _called(entry).isdisjoint(tools)]
    before, left = _counts(earlier.entries), _counts(kept)
    losing = [tool for tool in before if tool not in tools and left[tool] < before[tool]]
    if needed := [tool for tool in losing if 2 * left[tool] < before[tool]]:
        flags = " ".join(f"--tool {tool}" for tool in needed)
        raise UsageError(f"Most entries of {', '.join(needed)} call {', '.join(tools)} too: add {flags}.")
    return kept, [
        f"{tool} keeps {left[tool]} of its {before[tool]} entries: the rest called a renewed tool."
        for tool in losing
    ]


def _occasional(earlier: Recording, new: Recording) -> dict[str, tuple[str, ...]] | None:
    if earlier.occasional is None:
        return None
    before, now = earlier.occasional, new.occasional or {}
    return {
        channel: tuple(sorted({*before.get(channel, ()), *now.get(channel, ())})) for channel in before | now
    }


def _joined(earlier: Upstream | None, new: Upstream | None) -> Upstream | None:
    """The new routes and replies begin with the earlier ones."""
    if earlier is None or new is None:
        return earlier
    return replace(earlier, routes=new.routes, replies=new.replies)


def _called(entry: Entry) -> set[str]:
    return {step.call.tool for step in entry.steps}


def _counts(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(tool for entry in entries for tool in entry.tools)


def _is_about(mask: Mask, tools: Collection[str]) -> bool:
    return any(mask.path[:2] == ("tools", tool) for tool in tools)
