"""Code that is loaded into a trusted Node or Python server at admission, to report what it reads or runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from probeid_sandbox.interface import Spec

_PLACE = "/opt/hooks"


@dataclass(frozen=True)
class Hook:
    """A pair of files in `preload/`, one for each language, and who is given their reports."""

    name: Literal["reads", "coverage"]
    on_report: Callable[[bytes], None]
    setting: str = ""  # The hook finds it in the variable PROBEID_HOOK_<NAME>.

    @property
    def writes_once(self) -> bool:
        """Whether each report is to be removed once it is read."""
        return self.name == "coverage"

    def wrote(self, path: str) -> bool:
        """A hook writes its reports, as lines of JSON, to files of such names."""
        return path.startswith(f"/tmp/.{self.name}-")


def with_hooks(spec: Spec, hooks: Sequence[Hook]) -> Spec:
    """Python's hooks pose as `json`: `python -S` loads no `sitecustomize`, and a server may have one."""
    env = {**spec.env, **{f"PROBEID_HOOK_{hook.name.upper()}": hook.setting for hook in hooks}}
    required = " ".join(f"--require={_PLACE}/{hook.name}.cjs" for hook in hooks)
    env["NODE_OPTIONS"] = f"{required} {env.get('NODE_OPTIONS', '')}".strip()
    env["PYTHONPATH"] = ":".join(filter(None, (_PLACE, env.get("PYTHONPATH"))))
    return replace(spec, env=env, binds={**spec.binds, _PLACE: str(Path(__file__).with_name("preload"))})


def after_hooks(env: Mapping[str, str], image_env: Mapping[str, str]) -> dict[str, str]:
    """A variable that only the hooks set is followed by the image's own value."""
    return {
        name: f"{env[name]}{separator}{image_env[name]}"
        for name, separator in (("NODE_OPTIONS", " "), ("PYTHONPATH", ":"))
        if name in image_env and all(_PLACE in part for part in env.get(name, "").split(separator))
    }
