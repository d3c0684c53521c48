"""Names and free text, from plain to awkward."""

import string

from probeid.exploration.knowledge.draft import Draw

_WORDS = """
    apple river stone garden market window paper silver orange winter harbour engine letter forest bridge
    candle meadow ticket planet button coffee ladder mirror pencil rocket saddle tunnel valley wallet yellow
    anchor basket castle desert falcon guitar hammer island jacket kitten lemon magnet needle ocean pepper
    report budget order invoice meeting review project team plan draft quick quiet early bright small open
    send build check move find keep read write the and of with for not every Monday Paris Ada Omar Mei
"""
_AWKWARD = (
    *(
        "é",
        "naïve café",
        "Größe",
        "東京",
        "Привет",
        "مرحبا",
        "İı",
        "🙂",
        "👩‍🔬",
        "e\u0301",
        "\u00a0",
        "€5",
        "½",
    ),
    *("O'Brien", '"quoted"', "a|b", "a,b", "a;b", "50%", "R&D", "<b>", "a<b", "#1", "$9.99", "$&", "C:\\x"),
    *("(x)", "[y]", "{z}", "*", "_x_", "`x`", "a+b=c", "?", "...", "--", "\t", "\n", "\r\n", "  ", "~", "^"),
    *("null", "true", "007", "-1", "1e3", "UPPER", "camelCase", "snake_case", "%20", "&amp;", "a/b", "a:b"),
)


def word(draw: Draw) -> str:
    return draw.pick(_WORDS)


def name(draw: Draw) -> str:
    """Letters, digits and at most an underscore: valid nearly anywhere."""
    rng = draw.rng
    tail = "".join(rng.choices(string.ascii_lowercase + string.digits, k=rng.randint(2, 4)))
    return rng.choice(
        (f"{word(draw)}_{tail}", f"{word(draw).title()}{tail}", f"{word(draw)}{rng.randrange(1000)}")
    )


def phrase(draw: Draw, most_words: int = 4) -> str:
    return " ".join(word(draw) for _ in range(draw.rng.randint(min(2, most_words), most_words)))


def sentence(draw: Draw) -> str:
    text = phrase(draw, 9)
    return (
        text[0].upper() + text[1:] + draw.rng.choice(("", ".", ".", "?", "!", f" {draw.rng.randrange(2000)}"))
    )


def spiced(draw: Draw) -> str:
    """A few words, with something among them that parsers and escapers get wrong."""
    parts = [word(draw), name(draw), *draw.rng.sample(_AWKWARD, draw.rng.randint(1, 3))]
    draw.rng.shuffle(parts)
    return draw.rng.choice((" ", " ", "")).join(parts)


def awkward(draw: Draw) -> str:
    form = draw.choose("awkwardness", {"spiced": 10, "empty": 0.7, "single": 1, "padded": 1, "long": 0.7})
    if form == "long":
        return " ".join(sentence(draw) for _ in range(draw.rng.randint(10, 60)))
    if form == "single":
        return draw.rng.choice((*_AWKWARD, *"aeo "))
    return {"spiced": spiced(draw), "padded": f"  {phrase(draw)} "}.get(form, "")


def lines(draw: Draw) -> str:
    rows = [draw.rng.choice((sentence, sentence, spiced))(draw) for _ in range(draw.rng.randint(2, 7))]
    return draw.rng.choice(("\n", "\n", "\n\n", "\r\n")).join(rows) + draw.rng.choice(("", "\n"))
