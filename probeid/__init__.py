"""Check that an MCP server still behaves as it did when you trusted it.

The names here are the Python API, which loads on first use. The sub-packages are the method: values in,
values out, with no process or socket.
"""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = [
    "BankSummary",
    "Call",
    "CouldNotRunError",
    "OAuthClient",
    "ProbeIDError",
    "Report",
    "Server",
    "ServerReport",
    "ToolReport",
    "UntrustedBankError",
    "UsageError",
    "admit",
    "admit_async",
    "audit",
    "audit_async",
    "compare",
    "compare_async",
    "parse_rule",
    "render",
    "select",
    "select_async",
    "verify",
    "verify_async",
]

if TYPE_CHECKING:
    from probeid_orchestrator.api import (
        BankSummary,
        Call,
        CouldNotRunError,
        OAuthClient,
        ProbeIDError,
        Report,
        Server,
        ServerReport,
        ToolReport,
        UntrustedBankError,
        UsageError,
        admit,
        admit_async,
        audit,
        audit_async,
        compare,
        compare_async,
        parse_rule,
        render,
        select,
        select_async,
        verify,
        verify_async,
    )
else:  # Hidden from type checkers, which would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'probeid' has no attribute {name!r}")
        from probeid_orchestrator import api

        return getattr(api, name)

    class _Package(ModuleType):
        def __setattr__(self, name: str, value: object) -> None:
            # Importing the sub-package `compare` would put it in the place of the function.
            if not (name in __all__ and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
