import json

import pytest

from probeid.code.coverage.collector import Collector
from probeid.code.coverage.source import Source, UnmeasurableError
from probeid.model.coverage import CodePart


def covered(text, source_map=""):
    """Of a bundle whose functions are `f(){…}`. Only `used` is called, and only after the start."""

    def function(name, count):
        start = text.index(f"function {name}(")
        return [name, [[start, text.index("}", start) + 1, count]]]

    start = [["", [[0, len(text), 1]]], *(function(name, 0) for name in ("library", "used", "idle"))]
    collector = Collector({"/cli.js": Source("dist/cli.js", text, source_map)})
    collector.read(json.dumps(["start", "/cli.js", start]).encode() + b"\n")
    branches = collector.read(json.dumps(["blocks", "/cli.js", [function("used", 1)]]).encode() + b"\n")
    assert branches
    return collector.summary(branches)


MINIFIED = "function library(){a();b()}function used(){c()}function idle(){d();e();f()}" + "start();" * 80


def test_module_comments_leave_dependencies_out():
    found = covered(
        "// node_modules/library/index.js\nfunction library() {\n  a();\n}\n"
        "// src/main.ts\nfunction used() {\n  b();\n}\nfunction idle() {\n  c();\n}\nstart();\n"
    )
    assert (found.run, found.total, found.after_start, found.with_dependencies) == (2, 4, True, False)
    assert found.not_run == (CodePart("dist/cli.js", 9, 10, 2, "idle"),)


def test_minified_code_is_counted_in_statements_and_placed_by_column():
    found = covered(MINIFIED)
    assert (found.run, found.total, found.unit, found.with_dependencies) == (2, 9, "statements", True)
    assert found.not_run[0] == CodePart("dist/cli.js", 1, 1, 4, "idle", MINIFIED.index("function idle") + 1)


def test_a_source_map_leaves_dependencies_out_and_gives_the_written_line():
    # Columns 0, 27 and 47 are line 1 of the library, and lines 1 and 8 of main.ts.
    source_map = {"sources": ["../node_modules/a/b.js", "../src/main.ts"], "mappings": "AAAA,2BCAA,oBAOA"}
    found = covered(MINIFIED, json.dumps(source_map))
    assert (found.run, found.total, found.unit, found.with_dependencies) == (1, 2, "lines", False)
    assert found.not_run == (CodePart("src/main.ts", 8, 8, 1, "idle"),)


def python_coverage(text, *reports):
    collector = Collector({"/a.py": Source("a.py", text, "")})
    return collector.summary(collector.read("".join(f"{json.dumps(one)}\n" for one in reports).encode()))


def test_what_follows_an_import_that_may_have_failed_is_not_taken_as_run():
    text = "try:\n    import fast\n    SPEED = 2\nexcept ImportError:\n    SPEED = 1\nimport json\n"
    found = python_coverage(text, ["imported", "/a.py", 6], ["line", "/a.py", 6, 0])
    assert (found.run, found.total, found.not_run[0].line) == (3, 6, 3)


def test_code_that_nests_too_deeply_cannot_be_measured():
    with pytest.raises(UnmeasurableError, match=r"a\.py"):
        python_coverage("if a: pass\n" + "elif a: pass\n" * 1100, ["line", "/a.py", 1, 0])


def test_a_second_build_is_not_counted():
    collector = Collector({f"/d/{name}": Source(name, "a();\n", "") for name in ("a.js", "a.cjs", "b.js")})
    branches = collector.read(json.dumps(["start", "/d/a.js", [["", [[0, 5, 1]]]]]).encode() + b"\n")
    assert [part.file for part in collector.summary(branches).not_run] == ["b.js"]
