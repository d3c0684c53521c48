import pytest

from probeid.upstream.learning.templates import template_of
from probeid.upstream.requests import Request, matched_parts

HOST = "api.shop.test"


@pytest.mark.parametrize(
    ("path", "arguments", "template"),
    [
        ("/v2/search", {"query": "lamps"}, (HOST, "/v2/search")),
        ("/repos/ann/tools/issues", {"owner": "ann", "repo": "tools"}, (HOST, "/repos/*/issues")),
        ("/wiki/Blue_Whale.json", {"title": "blue whale"}, (HOST, "/wiki/*.json")),
        ("/files/a%20b/c", {"path": "a b/c"}, (HOST, "/files/*")),
        ("/teams/123456/coach", {}, (HOST, "/teams/*/coach")),
        ("/runs/9f86d081/log", {}, (HOST, "/runs/?/log")),
        ("/any/page", {"url": f"https://{HOST}/any/page"}, ("*", "/*")),
        ("/robots.txt", {"url": f"https://{HOST}/any/page"}, ("*", "/robots.txt")),
    ],
)
def test_a_template_has_wildcards_where_values_went(path, arguments, template):
    assert template_of(Request("GET", HOST, path, {}), arguments, {"123456"}) == template
    assert matched_parts(template[1], path) is not None
