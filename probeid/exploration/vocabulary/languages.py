"""Expressions and code. None of it loops, and powers stay small: `9**9**9` blocks an evaluator for good."""

from probeid.exploration.knowledge.draft import Draw
from probeid.exploration.vocabulary import codes, prose

_OPERATORS = {"+": 3.0, "-": 3.0, "*": 3.0, "/": 3.0, "%": 1.0, "//": 0.7}
_FUNCTIONS = "sqrt sin cos tan log exp abs floor ceil round log10"
_REGEXES = r"\d+ \w+ [A-Z][a-z]+ ^\w \s+ [aeiou] (\w+)\s(\w+) .$ \b\w{4}\b [^,]+ e.*?e"


def arithmetic(draw: Draw, depth: int = 2) -> str:
    rng = draw.rng
    terms = [_term(draw, depth) for _ in range(rng.choice((1, 2, 2, 2, 3)))]
    space = rng.choice(("", " "))
    return (
        "".join(f"{term}{space}{draw.choose('operator', _OPERATORS)}{space}" for term in terms[1:]) + terms[0]
    )


def _term(draw: Draw, depth: int) -> str:
    rng = draw.rng
    forms = {
        "whole": 6,
        "decimal": 2,
        "negative": 0.7,
        "power": 1.5,
        "function": 1,
        "constant": 0.3,
        "group": depth / 2,
    }
    form = draw.choose("term", {name: prior for name, prior in forms.items() if prior})
    if form == "power":
        return f"{rng.randint(2, 30)}{draw.among('power', '**', '^')}{rng.randint(0, 5)}"
    if form == "function":
        return f"{draw.among('function', *_FUNCTIONS.split())}({rng.randint(1, 99)})"
    if form == "group":
        return f"({arithmetic(draw, depth - 1)})"
    plain = {
        "decimal": round(rng.uniform(0, 99), 2),
        "negative": -rng.randint(1, 99),
        "constant": draw.pick("pi e"),
    }
    return str(plain.get(form, rng.randint(0, rng.choice((12, 999)))))


def algebra(draw: Draw) -> str:
    rng = draw.rng
    power = draw.among("power", "**", "^")
    terms = [
        f"{rng.randint(1, 9)}*x{power}{rng.randint(2, 3)}",
        f"{rng.randint(1, 20)}*x",
        str(rng.randint(1, 50)),
    ]
    text = rng.choice((" + ", " - ")).join(terms[rng.randrange(2) :])
    return draw.choose("algebra", {"{}": 3, "{} = 0": 1, "sin(x) + {}": 0.5, "y*({})": 0.5}).format(text)


def formula(draw: Draw) -> str:
    cell, number = codes.cell(draw), draw.rng.randint(1, 99)
    total = f"={draw.pick('SUM AVERAGE MAX COUNT')}({codes.cell_range(draw)})"
    return draw.rng.choice((total, f"={cell}*{number}", f"={cell}>{number}", f"=IF({cell}>{number},1,0)"))


def regex(draw: Draw) -> str:
    word = prose.word(draw)
    return draw.rng.choice((draw.pick(_REGEXES), f"{word}|{draw.pick(_REGEXES)}", f"[{word}]+", word[:2]))


def code(draw: Draw) -> str:
    forms = {
        "python": "def {0}(x):\n    return x + {1}\n\nprint({0}({2}))\n",
        "javascript": "function {0}(x) {{ return x + {1}; }}\nconsole.log({0}({2}));\n",
        "shell": "echo {0} $(({1} + {2}))",
        "diagram": "graph TD\n  {0} --> n{1}\n  n{1} --> n{2}\n",
    }
    numbers = draw.rng.sample(range(999), 2)
    return forms[draw.among("language", *forms)].format(prose.name(draw), *numbers)


def selector(draw: Draw) -> str:
    forms = ("{}", ".{}", "$.{}", "$..{}", "/{}", "//{}", "{}[0]", "$.*", ".")
    return draw.among("selector", *forms).format(draw.pick("name title tags items id p a h1 li"))
