"""Errors, sorted by whose fault they are. Each message is one line that names the cause."""

from typing import ClassVar


class ProbeIDError(Exception):
    """`detail` holds supporting text that may run to several lines, such as a server's stderr."""

    exit_code: ClassVar[int] = 4
    cause: ClassVar[str] = "could not run"

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class UsageError(ProbeIDError):
    """A flag or an input file is wrong."""

    exit_code = 2
    cause = "bad input"


class NoBankError(UsageError):
    cause = "no bank"


class CouldNotRunError(ProbeIDError):
    """Nothing was learned about the server: never drift, and never acceptance."""


class StartError(CouldNotRunError):
    cause = "failed to start"


class InstallError(CouldNotRunError):
    cause = "failed to install"


class CredentialsError(CouldNotRunError):
    cause = "needs credentials"


class UntrustedBankError(ProbeIDError):
    exit_code = 5
    cause = "bank not trusted"


def error_for(cause: str) -> type[ProbeIDError]:
    """The class that a cause stands for, once it has crossed a process boundary as text."""
    kinds = (UsageError, NoBankError, StartError, InstallError, CredentialsError, UntrustedBankError)
    return next((kind for kind in kinds if kind.cause == cause), CouldNotRunError)
