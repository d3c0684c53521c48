"""Names and free text, from plain to awkward."""

import string

from probeid.exploration.knowledge.draft import ValueContext

_WORDS = """
    apple river stone garden market window paper silver orange winter harbour engine letter forest bridge
    candle meadow ticket planet button coffee ladder mirror pencil rocket saddle tunnel valley wallet yellow
    anchor basket castle desert falcon guitar hammer island jacket kitten lemon magnet needle ocean pepper
    report budget order invoice meeting review project team plan draft quick quiet early bright small open
    send build check move find keep read write the and of with for not every Monday Paris Ada Omar Mei
"""
_TRICKY_PARTS = (
    *("é", "naïve café", "Größe", "東京", "Привет", "مرحبا", "İı"),
    *("🙂", "👩‍🔬", "e\u0301", "\u00a0", "€5", "½"),
    *("O'Brien", '"quoted"', "a|b", "a,b", "a;b", "50%", "R&D", "<b>", "a<b", "#1", "$9.99", "$&", "C:\\x"),
    *("(x)", "[y]", "{z}", "*", "_x_", "`x`", "a+b=c", "?", "...", "--", "\t", "\n", "\r\n", "  ", "~", "^"),
    *("null", "true", "007", "-1", "1e3", "UPPER", "camelCase", "snake_case", "%20", "&amp;", "a/b", "a:b"),
)
_AWKWARD_PRIORS = {"tricky": 10, "empty": 0.7, "single": 1, "padded": 1, "long": 0.7}


def word(ctx: ValueContext) -> str:
    return ctx.pick(_WORDS)


def name(ctx: ValueContext) -> str:
    """Letters, digits and at most an underscore: valid nearly anywhere."""
    rng = ctx.rng
    tail = "".join(rng.choices(string.ascii_lowercase + string.digits, k=rng.randint(2, 4)))
    forms = (f"{word(ctx)}_{tail}", f"{word(ctx).title()}{tail}", f"{word(ctx)}{rng.randrange(1000)}")
    return rng.choice(forms)


def phrase(ctx: ValueContext, most_words: int = 4) -> str:
    return " ".join(word(ctx) for _ in range(ctx.rng.randint(min(2, most_words), most_words)))


def sentence(ctx: ValueContext) -> str:
    text = phrase(ctx, 9)
    ending = ctx.rng.choice(("", ".", ".", "?", "!", f" {ctx.rng.randrange(2000)}"))
    return text[0].upper() + text[1:] + ending


def tricky(ctx: ValueContext) -> str:
    """A few words, with something among them that parsers and escapers get wrong."""
    parts = [word(ctx), name(ctx), *ctx.rng.sample(_TRICKY_PARTS, ctx.rng.randint(1, 3))]
    ctx.rng.shuffle(parts)
    return ctx.rng.choice((" ", " ", "")).join(parts)


def awkward(ctx: ValueContext) -> str:
    form = ctx.choose("awkwardness", _AWKWARD_PRIORS)
    if form == "long":
        return " ".join(sentence(ctx) for _ in range(ctx.rng.randint(10, 60)))
    if form == "single":
        return ctx.rng.choice((*_TRICKY_PARTS, *"aeo "))
    return {"tricky": tricky(ctx), "padded": f"  {phrase(ctx)} "}.get(form, "")


def lines(ctx: ValueContext) -> str:
    rows = [ctx.rng.choice((sentence, sentence, tricky))(ctx) for _ in range(ctx.rng.randint(2, 7))]
    return ctx.rng.choice(("\n", "\n", "\n\n", "\r\n")).join(rows) + ctx.rng.choice(("", "\n"))
