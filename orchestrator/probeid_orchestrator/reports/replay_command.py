"""Spells the command that shows a piece of evidence again."""

import shlex
from collections.abc import Iterator, Sequence

from probeid.bank.model import Bank
from probeid.model.launch import Launch
from probeid.model.report import Evidence, ServerReport
from probeid.secrets.placeholders import placeholder
from probeid_orchestrator.reports.text import printable


def replay_command(
    bank: Bank | None, server: ServerReport, tool: str | None, evidence: Evidence, options: Sequence[str] = ()
) -> str | None:
    """None if the case is no longer in the bank.

    A saved run is not signed, so its launch is spelled out for the user to read, and never run unseen.
    """
    if evidence.witness:
        return printable(evidence.witness.replay) or None
    if bank is None or server.launch is None:
        return None
    if evidence.entry is None:  # Definitions and the like are compared by every verification.
        words = ["verify", bank.name, *([] if tool not in bank.recording.profiles else [f"--tool={tool}"])]
    elif _holds(bank, evidence.entry, evidence):
        words = ["replay", bank.name, ",".join(map(str, (*evidence.lead_up, evidence.entry)))]
    else:
        return None
    words += options
    if server.sandbox is not None:
        words.append(f"--sandbox={server.sandbox}")
    if server.launch != bank.launch:
        words += launch_words(server.launch)
    return command_line(words)


def command_line(words: Sequence[str]) -> str:
    return " ".join(map(_quoted, ["probeid", *words]))


def _holds(bank: Bank, index: int, evidence: Evidence) -> bool:
    entries = bank.recording.entries
    steps = entries[index].steps[: len(evidence.calls)] if 0 <= index < len(entries) else ()
    return bool(steps) and tuple(step.call for step in steps) == evidence.calls


def launch_words(launch: Launch) -> Iterator[str]:
    for name, value in launch.env.items():
        yield f"--secret={name}" if value == placeholder(name) else f"--env={name}={value}"
    yield from (f"--header={name}: {value}" for name, value in launch.headers.items())
    yield from (f"--mount={path}" for path in launch.mounts)
    yield from (f"--data={path}" for path in launch.data_paths)
    yield from permissions(launch)
    yield from ("--", *launch.command) if launch.url is None else (f"--url={launch.url}",)


def permissions(launch: Launch) -> list[str]:
    """The flags that let a server do more than it may by default."""
    switches = {"--network": launch.network, "--allow-scripts": launch.allow_scripts, "--oauth": launch.oauth}
    tools = [f"--allow-tool={tool}" for tool in launch.allowed_tools]
    return [*tools, *(flag for flag, given in switches.items() if given)]


def _quoted(word: str) -> str:
    """Safe both to print and to paste: what cannot be shown is written as the shell's own escapes."""
    if printable(word) == word:
        return shlex.quote(word)
    spelled = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'!" else f"\\x{byte:02x}"
        for byte in word.encode(errors="surrogatepass")
    )
    return f"$'{''.join(spelled)}'"
