import jsonschema_rs
import pytest

from probeid.upstream.guesses.graphql import selection_schema

QUERY = """
query Find($n: Int) {
  mine: books(first: $n) { edges { node { ...Parts authors { name } status { code } } }
    pageInfo { endCursor } }
  search { __typename ... on Book { title } ... on Film { minutes } }
}
fragment Parts on Book { id tags }
"""


def test_a_reply_must_have_what_the_query_selects():
    node = {"id": 1, "tags": ["a"], "authors": [{"name": "b"}], "status": {"code": 2}}
    found = {"__typename": "Film", "title": "c", "minutes": 3}

    def fits(node, found):
        data = {"mine": {"edges": [{"node": node}], "pageInfo": {"endCursor": None}}, "search": found}
        return jsonschema_rs.is_valid(selection_schema(QUERY), {"data": data})

    assert fits(node, found)
    assert not fits(node | {"authors": {"name": "b"}}, found)
    assert not fits({key: node[key] for key in node if key != "id"}, found)
    assert not fits(node, found | {"__typename": "Song"})


def test_a_mutation_returns_one_payload_without_errors():
    schema = selection_schema("mutation { addTags { userErrors { message } } }")
    assert jsonschema_rs.is_valid(schema, {"data": {"addTags": {"userErrors": []}}})
    assert not jsonschema_rs.is_valid(schema, {"data": {"addTags": {"userErrors": [{"message": "no"}]}}})


@pytest.mark.parametrize(
    "query", ["", "{ a", "type A { b: Int }", "{ ...A } fragment A on T { a { ...A } }", "{a" * 5000]
)
def test_what_is_no_finite_query_has_no_schema(query):
    assert selection_schema(query) is None
