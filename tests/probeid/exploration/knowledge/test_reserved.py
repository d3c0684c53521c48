"""Hosts give way to names that are reserved for examples."""

import pytest

from probeid.exploration.knowledge.reserved import confined, is_safe_destination


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("see https://user:pw@acme.com:8443/a", "see https://example.invalid:8443/a"),
        ("postgres://db/app", "postgres://example.invalid/app"),
        ("localhost:80", "example.invalid:80"),
        ("http://[fe80::1]/", "http://example.invalid/"),
        ("demo://resource/1", "demo://resource/1"),
        ("file:///data/notes.txt", "file:///data/notes.txt"),
        ("203.0.113.9", "203.0.113.9"),
    ],
)
def test_hosts_are_replaced_by_reserved_ones(text, kept):
    assert confined(text) == kept
    assert is_safe_destination(kept.removeprefix("see "))


@pytest.mark.parametrize("text", ["intranet", "intranet:80", "//intranet/share", "ftp://intranet"])
def test_a_name_that_could_resolve_is_no_safe_destination(text):
    assert not is_safe_destination(text)
