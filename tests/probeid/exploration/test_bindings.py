"""Arguments that an earlier answer generated are tied to it."""

from probeid.exploration.bindings import bind
from probeid.model.calls import Call, bound_arguments
from tests.support.exploring import answer


def test_generated_values_are_bound_and_echoes_are_not():
    first = Call("open", {"name": "log7"})
    arguments = {"name": "log7", "token": "9f3a", "ticket_id": 41}
    call = bind("use", arguments, [first], [answer("Opened log7 as ticket 41, token 9f3a.")])
    replayed = bound_arguments(call, [answer("Opened log8 as ticket 77, token 0c1d.")])
    assert replayed == {"name": "log7", "token": "0c1d", "ticket_id": 77}


def test_a_number_is_bound_only_where_it_names_something():
    call = bind("use", {"id": 7, "count": 7}, [Call("open", {})], [answer({"size": 7, "id": 7})])
    assert bound_arguments(call, [answer({"size": 8, "id": 9})]) == {"id": 9, "count": 7}
