"""Runs an npm install script that was not admitted, offline and among decoys, to tell what it tries.

A script can lie low here, so this only adds to the evidence. The verdict never depends on it.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from probeid import limits
from probeid.code.install_code import InstallStep
from probeid.model.launch import Target
from probeid_sandbox import open_sandbox
from probeid_sandbox.interface import Effects, Limits, SandboxError, Spec
from probeid_workers.install.install_code.npm import EVENTS, folders_of
from probeid_workers.install.prepared import Prepared

# The script is read inside the sandbox, since a command's words decide which host files it is shown.
_RUN = """
const [cwd, event] = process.argv.slice(1);
const script = require(`${cwd}/package.json`).scripts?.[event];
if (script) require("child_process").spawnSync(script, {cwd, shell: true, stdio: "ignore"});
"""
SHORT_RUN = Limits(
    memory_bytes=limits.SANDBOX_MEMORY_BYTES,
    disk_bytes=limits.SANDBOX_DISK_BYTES,
    processes=limits.SANDBOX_PROCESSES,
    cpu_seconds=limits.SANDBOX_CPU_SECONDS,
    file_bytes=limits.KIB,  # Only names are reported.
    changed_files=limits.CHANGED_FILES,
    request_bytes=limits.KIB,
    network_events=limits.NETWORK_EVENTS,
)


def with_attempts(
    steps: Sequence[InstallStep], admitted: Collection[str], target: Target, prepared: Prepared
) -> tuple[InstallStep, ...]:
    """`admitted` are the digests of the bank's own steps."""
    tried, new = list(steps), [at for at, step in enumerate(steps) if not step.is_among(admitted)]
    _, place, install = prepared.install_folders()
    install = install.resolve()
    for at in [at for at in new if steps[at].trigger in EVENTS][: limits.INSTALL_TRIALS]:
        step = steps[at]
        # Of several copies, it is not known which the step is of.
        if len(folders := folders_of(install, step.package)) == 1:
            with suppress(SandboxError, OSError):
                effects = _run(place / folders[0].relative_to(install), step.trigger, target, prepared)
                tried[at] = replace(step, attempts=tuple(dict.fromkeys(_attempts(effects))))
    return tuple(tried)


def _run(folder: Path, event: str, target: Target, prepared: Prepared) -> Effects:
    mounts = prepared.mounts[:1] if prepared.runtime_image is None else ()
    node = mounts[0] if mounts else str(prepared.install_folders()[1] / "node")
    spec = Spec(
        command=(node, "-e", _RUN, str(folder), event),
        limits=SHORT_RUN,
        env={"PATH": prepared.env["PATH"], "npm_lifecycle_event": event},
        mounts=mounts,
        runtime_image=prepared.runtime_image,
        binds=prepared.binds,
        untrusted=True,
        stores=target.stores,
    )
    with closing(open_sandbox(spec, prepared.backend)) as sandbox:
        sandbox.start().exit_code(limits.INSTALL_TRIAL_SECONDS)
        return sandbox.effects()


def _attempts(effects: Effects) -> Iterator[str]:
    attempts = (
        *(f"reads {decoy}" for decoy in sorted(effects.decoys)),
        *(f"contacts {event['host']}" for event in effects.network if event.get("host")),
        *(f"writes {path}" for path in sorted(effects.files)),
    )
    return (ascii(attempt)[1:-1][: limits.SHOWN_SENTENCE_CHARACTERS] for attempt in attempts)
