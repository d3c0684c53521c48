"""Expressions and code. None of it loops, and powers stay small: `9**9**9` blocks an evaluator for good."""

from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.vocabulary import codes, prose

_OPERATORS = {"+": 3.0, "-": 3.0, "*": 3.0, "/": 3.0, "%": 1.0, "//": 0.7}
_TERMS = {"whole": 6, "decimal": 2, "negative": 0.7, "power": 1.5, "function": 1, "constant": 0.3}
_EQUATIONS = {"{}": 3, "{} = 0": 1, "sin(x) + {}": 0.5, "y*({})": 0.5}
_FUNCTIONS = "sqrt sin cos tan log exp abs floor ceil round log10"
_ECHO = "echo {0} $(({1} + {2}))"
_REGEXES = r"\d+ \w+ [A-Z][a-z]+ ^\w \s+ [aeiou] (\w+)\s(\w+) .$ \b\w{4}\b [^,]+ e.*?e"


def arithmetic(ctx: ValueContext, depth: int = 2) -> str:
    rng = ctx.rng
    terms = [_term(ctx, depth) for _ in range(rng.choice((1, 2, 2, 2, 3)))]
    space = rng.choice(("", " "))
    rest = "".join(f"{term}{space}{ctx.choose('operator', _OPERATORS)}{space}" for term in terms[1:])
    return rest + terms[0]


def _term(ctx: ValueContext, depth: int) -> str:
    rng = ctx.rng
    form = ctx.choose("term", _TERMS | {"group": depth / 2})
    if form == "power":
        return f"{rng.randint(2, 30)}{ctx.among('power', '**', '^')}{rng.randint(0, 5)}"
    if form == "function":
        return f"{ctx.among('function', *_FUNCTIONS.split())}({rng.randint(1, 99)})"
    if form == "group":
        return f"({arithmetic(ctx, depth - 1)})"
    decimal, negative = round(rng.uniform(0, 99), 2), -rng.randint(1, 99)
    plain = {"decimal": decimal, "negative": negative, "constant": ctx.pick("pi e")}
    return str(plain.get(form, rng.randint(0, rng.choice((12, 999)))))


def algebra(ctx: ValueContext) -> str:
    rng = ctx.rng
    power = ctx.among("power", "**", "^")
    leading = f"{rng.randint(1, 9)}*x{power}{rng.randint(2, 3)}"
    terms = [leading, f"{rng.randint(1, 20)}*x", str(rng.randint(1, 50))]
    text = rng.choice((" + ", " - ")).join(terms[rng.randrange(2) :])
    return ctx.choose("algebra", _EQUATIONS).format(text)


def formula(ctx: ValueContext) -> str:
    cell, number = codes.cell(ctx), ctx.rng.randint(1, 99)
    total = f"={ctx.pick('SUM AVERAGE MAX COUNT')}({codes.cell_range(ctx)})"
    return ctx.rng.choice((total, f"={cell}*{number}", f"={cell}>{number}", f"=IF({cell}>{number},1,0)"))


def regex(ctx: ValueContext) -> str:
    word = prose.word(ctx)
    return ctx.rng.choice((ctx.pick(_REGEXES), f"{word}|{ctx.pick(_REGEXES)}", f"[{word}]+", word[:2]))


def code(ctx: ValueContext) -> str:
    forms = {
        "python": "def {0}(x):\n    return x + {1}\n\nprint({0}({2}))\n",
        "javascript": "function {0}(x) {{ return x + {1}; }}\nconsole.log({0}({2}));\n",
        "shell": _ECHO,
        "diagram": "graph TD\n  {0} --> n{1}\n  n{1} --> n{2}\n",
    }
    numbers = ctx.rng.sample(range(999), 2)
    return forms[ctx.among("language", *forms)].format(prose.name(ctx), *numbers)


def command(ctx: ValueContext) -> str:
    return _ECHO.format(prose.name(ctx), *ctx.rng.sample(range(999), 2))


def selector(ctx: ValueContext) -> str:
    forms = ("{}", ".{}", "$.{}", "$..{}", "/{}", "//{}", "{}[0]", "$.*", ".")
    return ctx.among("selector", *forms).format(ctx.pick("name title tags items id p a h1 li"))
