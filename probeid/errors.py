"""Errors, sorted by whose fault they are. Each message is one line that names the cause."""

from typing import ClassVar


class ProbeIDError(Exception):
    """An error to show the user. `detail` may run to several lines, such as a server's stderr."""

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
    """No bank was found for the server."""

    cause = "no bank"


class OutOfTimeError(UsageError):
    """The server is too slow for anything to be recorded within the budget."""

    cause = "out of time"


class CouldNotRunError(ProbeIDError):
    """Nothing was learned about the server: never drift, and never acceptance."""


class StartError(CouldNotRunError):
    """The server did not start, or did not list its tools."""

    cause = "failed to start"


class InstallError(CouldNotRunError):
    """The server's package or image could not be installed."""

    cause = "failed to install"


class CredentialsError(CouldNotRunError):
    """The server needs a secret or a sign-in that was not given."""

    cause = "needs credentials"


class CodeGoneError(CouldNotRunError):
    """The admitted version is not there to be compared with."""

    cause = "admitted code is gone"


class UntrustedBankError(ProbeIDError):
    """A bank failed a check of its signature, content, age or identity."""

    exit_code = 5
    cause = "bank not trusted"


class UnknownKeyError(UntrustedBankError):
    """A bank is signed by a key that is neither trusted nor revoked here."""

    def __init__(self, message: str, key_id: str) -> None:
        super().__init__(message)
        self.key_id = key_id


class NeedsWslError(CouldNotRunError):
    """ProbeID was started on Windows itself, which has neither its sandboxes nor its file locks."""

    def __init__(self) -> None:
        super().__init__("On Windows, ProbeID needs WSL: run `wsl --install`, and install ProbeID inside it.")


def error_for(cause: str) -> type[ProbeIDError]:
    """The class that a cause stands for, once it has crossed a process boundary as text."""
    kinds = (
        UsageError,
        NoBankError,
        OutOfTimeError,
        StartError,
        InstallError,
        CredentialsError,
        CodeGoneError,
        UntrustedBankError,
    )
    return next((kind for kind in kinds if kind.cause == cause), CouldNotRunError)
