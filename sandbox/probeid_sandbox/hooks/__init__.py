"""Code that is loaded into a trusted Node or Python server at admission, to report what it reads."""

from dataclasses import replace
from pathlib import Path

from probeid_sandbox.interface import Spec

REPORTS = "/tmp/.reads-"  # A hook writes lines of JSON to files whose paths begin so.
_PLACE = "/opt/hooks"


def with_hooks(spec: Spec) -> Spec:
    """Python's hook poses as `json`: `python -S` loads no `sitecustomize`, and a server may have one."""
    env = dict(spec.env)
    env["NODE_OPTIONS"] = f"--require={_PLACE}/reads.cjs {env.get('NODE_OPTIONS', '')}".strip()
    env["PYTHONPATH"] = ":".join(filter(None, (_PLACE, env.get("PYTHONPATH"))))
    return replace(spec, env=env, binds={**spec.binds, _PLACE: str(Path(__file__).with_name("preload"))})
