"""Whether a recording depends on fixed places for the folders of the server's code."""

from msgspec.structs import replace

from probeid.bank import codec
from probeid.bank.model import Recording
from probeid.canonical.folders import quotes_a_place
from probeid.canonical.form import BLOB


def with_folders_if_quoted(recording: Recording) -> Recording:
    """For one that was made with fixed folders. Most quote none, and are verified sooner without them."""
    seen = codec.encode((recording.entries, recording.startups))
    return replace(recording, fixed_folders=quotes_a_place(seen) or BLOB.encode() in seen)  # A digest may.
