"""Holds a candidate's launch to the signed one."""

import os
from typing import NamedTuple

from probeid.bank.model import Bank
from probeid.model.launch import Launch
from probeid.model.report import Evidence
from probeid.secrets.placeholders import Redactor
from probeid.verification.launches import launch_differences, launch_evidence
from probeid_orchestrator.engine.check import Subject


class LaunchCheck(NamedTuple):
    """What refuses a launch, and every way in which it differs."""

    evidence: tuple[Evidence, ...]
    warnings: tuple[str, ...]


def check_launch(bank: Bank, subject: Subject) -> LaunchCheck:
    launch, redact = subject.launch, Redactor(subject.secrets).text
    warnings = [redact(f"Not the signed launch: {one}.") for one in launch_differences(bank.launch, launch)]
    evidence = launch_evidence(bank.launch, launch, _module_folders(launch), redact)
    if evidence and not bank.recording.binds_launch:
        return LaunchCheck((), (*warnings, f"A bank admitted anew would refuse this: {evidence.summary}."))
    return LaunchCheck((evidence,) if evidence else (), tuple(warnings))


def _module_folders(launch: Launch) -> list[str]:
    """The first folder on `PYTHONPATH` that holds the module of a `python -m` launch."""
    if launch.untrusted or "-m" not in launch.command[:-1]:
        return []
    module = launch.command[launch.command.index("-m") + 1].replace(".", "/")
    folders = (folder for folder in launch.env.get("PYTHONPATH", "").split(":") if folder)
    ends = (".py", "/__main__.py")
    return [one for one in folders if any(os.path.lexists(f"{one}/{module}{end}") for end in ends)][:1]
