import pytest

from probeid.code.coverage.source import Branch, Source
from probeid.code.literals.index import LiteralIndex

PYTHON = """\
UNITS = {"m": 1, "km": 1000}
MOST = 50
CODE = re.compile(r"^A-\\d$")
class Colour(Enum):
    RED = "red"
"""
JAVASCRIPT = (
    'const é = "😀😀", T = {add: 1, "sub": 2}, S = new Set(["u"]), Z = z.object({path: z.string()});\n'
)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("unit in UNITS", {("m", "whole"), ("km", "whole")}),
        ("-3.5 < n <= MOST", {(-3.5, "whole"), (50, "whole")}),
        ("len(s) > 12 or s[:20]", {(12, "length"), (20, "length")}),
        ("s.startswith(('a:', 'b:')) or 'é' in s", {("a:", "prefix"), ("b:", "prefix"), ("é", "part")}),
        ("CODE.match(s)", {(r"^A-\d$", "pattern")}),
        ("Colour(s)", {("red", "whole")}),
        ("arguments.get('deep', 'x'), params['name']", {("deep", "field")}),
        ("print('hello', UNITS, f'{s}' == s, 1e400 > n)", set()),
    ],
)
def test_python(line, expected):
    index = LiteralIndex({"/a.py": Source("a.py", PYTHON + line)})
    number = PYTHON.count("\n") + 1
    assert {one[:2] for one in index.of(Branch("/a.py", number, number, 0))} == expected


@pytest.mark.parametrize(
    ("run", "rest", "expected"),
    [
        ("switch (op) ", '{ case "a": f("b" === c); case 7: }', {("a", "whole"), (7, "whole")}),
        ("T[op] || S.has(op)", "", {("add", "whole"), ("sub", "whole"), ("u", "whole")}),
        ("/^ab+/.test(s) && s.endsWith(`.md`)", "", {("^ab+", "pattern"), (".md", "suffix")}),
        ("const {a, b: c} = args; Z.parse(args)", "", {("a", "field"), ("b", "field"), ("path", "field")}),
        ('typeof s === "string"', '; s === "never run"', set()),
    ],
)
def test_javascript_by_offsets_in_utf_16(run, rest, expected):
    index = LiteralIndex({"/a.js": Source("a.js", JAVASCRIPT + run + rest)})
    start = len(JAVASCRIPT.encode("utf-16-le")) // 2
    assert {one[:2] for one in index.of(Branch("/a.js", start, start + len(run), 1))} == expected
