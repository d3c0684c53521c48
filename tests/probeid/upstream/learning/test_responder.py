"""A server can write a hook's report itself, so no line of one may stop admission."""

import pytest

from probeid.upstream.learning.responder import GuessingResponder
from probeid.upstream.requests import Request


@pytest.mark.parametrize(
    "forged", [b'[-9,[],"read"]', b'[7,[],"read"]', b'[0,null,"issue",{"path":5}]', b'[0,["a"', b"7"]
)
def test_a_forged_line_is_passed_over_and_the_rest_is_learned(forged):
    responder = GuessingResponder([], list)
    responder.respond(Request("GET", "api.example.invalid", "/items", {}))
    responder.add_report(b'[0,["total"],"number"]\n' + forged)
    assert responder.learn("")
    (guess,) = responder.guesses
    assert {name: place.kind for name, place in guess.shape.fields.items()} == {"total": "number"}
