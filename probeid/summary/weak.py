"""Says when a tool's bank shows too little to vouch for it, and what would help."""

from collections.abc import Sequence

from probeid.bank.model import Entry, Step
from probeid.canonical.form import BLOB
from probeid.compare.outcome import is_empty
from probeid.model.values import JsonPath, leaves, stable_json
from probeid.summary.covers import own_part, own_requests
from probeid.summary.hints import DATA, commonest_error, hint
from probeid.summary.masks import unchecked_share

_ALL_NOISE_SHARE = 0.9
_INPUTS_THAT_SHOW_A_CONSTANT = 8


def weakness(tool: str, entries: Sequence[Entry], replays: int, mismatches: int) -> str:
    """Empty for a tool that is not weak. `entries` are those of its bank."""
    steps = [step for entry in entries for step in entry.steps if step.call.tool == tool]
    # A request shows what a tool does with its input, whatever then becomes of the reply.
    telling = [step for step in steps if step.label == "real" or own_requests(step)]
    if not telling:
        return f"it gave only errors: {commonest_error(steps)}"
    if 2 * mismatches > replays:
        return "most of its answers did not repeat: say what varies with --ignore, --unordered or --within"
    if all(unchecked_share(step) >= _ALL_NOISE_SHARE for step in telling) and not _has_exact_field(telling):
        return "its answers are all noise, so only their shape is checked"
    if any(_is_read_back(tool, entry) for entry in entries):
        return ""
    if all(is_empty(own_part(step)) for step in telling):
        errors = [step for step in steps if step.label == "error"]
        if len(errors) > len(telling):
            return f"its answers were all empty, or errors: {commonest_error(errors)}"
        return f"its answers were all empty: {DATA}"
    inputs = {stable_json(step.call.arguments) for step in telling}
    answers = {stable_json(own_part(step).tree()) for step in telling}
    if len(answers) == 1 and len(inputs) >= _INPUTS_THAT_SHOW_A_CONSTANT:
        return f"it gave one answer to every input: {hint(telling[0], 'it was')}"
    return ""


def _has_exact_field(steps: Sequence[Step]) -> bool:
    """Whether a field that is compared exactly follows the input, as a short sum beside a long id does."""
    first: dict[JsonPath, str] = {}
    for step in steps:
        masked = {mask.path for mask in step.masks}
        for path, leaf in leaves(step.expected.output, ("output",)):
            is_exact = BLOB not in path and masked.isdisjoint(path[:at] for at in range(1, len(path) + 1))
            if is_exact and first.setdefault(path, stable_json(leaf)) != stable_json(leaf):
                return True
    return False


def _is_read_back(tool: str, entry: Entry) -> bool:
    """Whether another tool's answer, later in the episode, shows what this one did."""
    first = next((at for at, step in enumerate(entry.steps) if step.call.tool == tool), len(entry.steps))
    later = (step for step in entry.steps[first:] if step.call.tool != tool)
    return any(step.label == "real" and not is_empty(step.expected) for step in later)
