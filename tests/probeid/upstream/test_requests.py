import json

import pytest

from probeid.upstream.requests import Request, matched_parts


def posted(body):
    return Request("POST", "api.shop.test", "/rpc", {}, json.dumps(body))


@pytest.mark.parametrize(
    ("template", "path", "parts"),
    [
        ("/repos/*/issues", "/repos/ann/tools/issues", ("ann/tools",)),
        ("/repos/*/issues", "/repos/issues/issues", ("issues",)),
        ("/repos/*/issues", "/repos/ann/pulls", None),
        ("/items/*.json", "/items/7.json", ("7",)),
        ("/items/*.json", "/items/7xjson", None),
        ("/run/?/step/*", "/run/8f3a/step/two", ("two",)),
        ("/search", "/search/more", None),
    ],
)
def test_a_template_gives_what_stands_at_its_stars(template, path, parts):
    assert matched_parts(template, path) == parts


def test_a_long_path_cannot_make_matching_backtrack():
    template, path = "/*/a" * 20 + "/end", "/a" * 50_000
    assert matched_parts(template, path) is None
    assert len(matched_parts(template, path + "/end")) == 20


@pytest.mark.parametrize("text", ["#" * 5_000, "# \n" * 5_000, " " * 50_000])
def test_a_query_of_comments_alone_is_not_graphql(text):
    assert posted({"query": text}).graphql is None


def test_a_graphql_operation_is_its_selection_without_its_arguments():
    def operation(query):
        return posted({"query": query}).operation

    assert operation('{ user(id: "a)") { name } }') == operation("{user(id: 7){name}}")
    assert operation("{ user(id: 7) { name } }") != operation("{ user(id: 7) { email } }")


def test_a_body_nested_too_deep_is_taken_as_text():
    request = Request("POST", "api.shop.test", "/rpc", {}, "[" * 100_000)
    assert request.fields == {"": request.body}
