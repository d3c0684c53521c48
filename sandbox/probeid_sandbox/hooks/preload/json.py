"""Found in place of `json`: loads the real one, and has it report what is read of marked replies."""

import importlib
import sys

_reads = importlib.import_module("_reads")
_path, sys.path = sys.path, [entry for entry in sys.path if entry != __file__.rpartition("/")[0]]
del sys.modules["json"]
try:
    _reads.watch(importlib.import_module("json"))
finally:
    sys.path = _path
