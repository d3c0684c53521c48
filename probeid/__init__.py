"""Check that an MCP server still behaves as it did when you trusted it.

The names here are the Python API, which loads on first use. The sub-packages are the method: values in,
values out, with no process or socket.
"""

from typing import TYPE_CHECKING

__all__ = [
    "BankSummary",
    "Call",
    "CouldNotRunError",
    "ProbeIDError",
    "Report",
    "Server",
    "ServerReport",
    "ToolReport",
    "UntrustedBankError",
    "UsageError",
    "admit",
    "admit_async",
    "parse_rule",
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
        ProbeIDError,
        Report,
        Server,
        ServerReport,
        ToolReport,
        UntrustedBankError,
        UsageError,
        admit,
        admit_async,
        parse_rule,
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


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
