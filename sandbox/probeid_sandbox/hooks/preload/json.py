"""Found in place of `json`: loads the real one, and hands it to each hook that was asked for."""

import importlib
import os
import sys

_names = [name for name in ("reads", "coverage") if f"PROBEID_HOOK_{name.upper()}" in os.environ]
_hooks = [importlib.import_module(f"_{name}") for name in _names]
_path, sys.path = sys.path, [entry for entry in sys.path if entry != __file__.rpartition("/")[0]]
del sys.modules["json"]
try:
    _json = importlib.import_module("json")
    for _hook in _hooks:
        _hook.watch(_json)
finally:
    sys.path = _path
