"""Writes an HTML or XML document in which a server's parsing code will find what it looks for."""

import re
from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import count

from probeid import limits
from probeid.upstream.guesses.elements import Element, Step
from probeid.upstream.guesses.lookups import add_lookups
from probeid.upstream.guesses.tag_patterns import add_tag_patterns

_ATOM = "http://www.w3.org/2005/Atom"
_READS_HTML = re.compile(
    r"html\.parser|html5lib|[\"']lxml[\"']|lxml\.html|import html|selectolax|parsel|-html-parser"
)
_READS_EITHER = re.compile(r"BeautifulSoup|cheerio|querySelector|getElementsByTagName")
_READS_XML = re.compile(
    r"ElementTree|etree|minidom|xmldom|xml2js|fast-xml-parser|xmltodict|xml(?:Mode)?: ?(?:true|!0)"
    r"|, ?(?:features=)?[\"'](?:lxml-|text/|application/)?xml[\"']\)"
)
_READS_FEEDS = re.compile(r"feedparser|rss-parser")

_HTML_TAGS = re.compile(r"a|p|div|span|h[1-6]|li|ul|ol|t[rdh]|table|img|meta|script|style|body|article|pre|b")
_PAGE_PARTS = ("html", "head", "body")
_VOID = ("meta", "link", "img", "input", "br", "hr", "source")
_INLINE_ONLY = re.compile(r"p|a|span|h[1-6]")
# A parser drops or moves these elements unless they stand in one of those parents.
_PARENTS = {
    "td": ("tr",),
    "th": ("tr",),
    "tr": ("table", "tbody", "thead"),
    "tbody": ("table",),
    "thead": ("table",),
}
_ONLY_CHILD = {"table": "tr", "tbody": "tr", "thead": "tr", "tr": "td"}
_USUAL_ATTRIBUTES = {"a": "href", "link": "href", "img": "src", "meta": "content"}
_LEAF_NAMES = {
    "href": "url",
    "src": "url",
    "a": "title",
    "p": "description",
    "h1": "title",
    "h2": "title",
    "h3": "title",
}
_FREE_PART = re.compile(r"\{\}|[\x00-\x1f]+")
_PROSE = (
    "This paragraph is here to be read, and it goes on for long enough, with a few commas on the way, "
    "that a program which looks for the main text of a page will take it for that."
)


def html_page(sources: Sequence[str], value: Callable[[str, int], str], items: int = 3) -> str:
    """`value(name, n)` gives a text fit for that name. No `n` is asked for twice."""
    root = Element()
    for source in sources:
        if _READS_HTML.search(source) or (_READS_EITHER.search(source) and not _READS_XML.search(source)):
            add_lookups(source, root, Element())
        add_tag_patterns(source, root)
    _thin_out(root, items)
    writer = _Writer(value, items)
    mined = list(_page_children(root))
    head = "".join(writer.html(one, "head") for one in mined if one.step.tag in ("meta", "link"))
    title = writer.text("title")
    body = "".join(writer.html(one, "body") for one in mined if one.step.tag not in ("meta", "link", "title"))
    # The article's own table and list would pass for results that lack their fields.
    prose = f"<div>{writer.paragraphs()}</div>" if body else ""
    if not any(one.children or one.many for one in mined) or not body:
        prose = writer.article()
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title>{head}</head>\n'
        f"<body>\n{body}{prose}</body></html>\n"
    )


def xml_document(sources: Sequence[str], value: Callable[[str, int], str], items: int = 3) -> str:
    """`value(name, n)` gives a text fit for that name. No `n` is asked for twice."""
    root, document, patterns = Element(), Element(), Element()
    for source in sources:
        if _READS_XML.search(source):
            add_lookups(source, root, document)
        add_tag_patterns(source, patterns)
    root.children |= {
        step: one for step, one in patterns.children.items() if not _HTML_TAGS.fullmatch(step.tag)
    }
    if document.children:  # Only property chains name the root, and a document has one.
        named = max(document.children.values(), key=lambda one: len(one.children))
        root = Element(named.step, attributes=named.attributes, children=root.children | named.children)
    elif not root.children or any(map(_READS_FEEDS.search, sources)):
        _add_feed(root)
    else:
        tags = {step.tag: step for step in root.children}
        root.step = Step("feed", tags["entry"].namespace) if "entry" in tags else Step("response")
    _thin_out(root, items)
    writer = _Writer(value, items)
    text = writer.xml(root, "")
    declared = "".join(
        f' xmlns:{prefix}="urn:example:{prefix}"' for prefix in sorted(writer.prefixes - {"xml"})
    )
    opened = len(root.step.tag) + 1
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text[:opened]}{declared}{text[opened:]}'


def _thin_out(root: Element, items: int) -> None:
    """Lists within lists multiply, so the innermost stop repeating until the document is small enough."""

    def size(element: Element, lists: int, depth: int) -> int:
        element.many &= lists > 0
        children = element.children.values() if depth < limits.MARKUP_DEPTH else ()
        inner = sum(size(child, lists - element.many, depth + 1) for child in children)
        return (1 + inner) * (items if element.many else 1)

    for lists in (4, 3, 2, 1, 0):
        if size(root, lists, 0) <= limits.MARKUP_ELEMENTS:
            return


def _add_feed(root: Element) -> None:
    root.step = Step("feed", _ATOM)
    entry = root.at(Step("entry", _ATOM), many=True)
    for name in ("id", "title", "updated"):
        root.at(Step(name, _ATOM))
        entry.at(Step(name, _ATOM))
    for name in ("published", "summary", "content"):
        entry.at(Step(name, _ATOM))
    entry.at(Step("author", _ATOM), many=True).at(Step("name", _ATOM))
    entry.at(Step("link", _ATOM)).read_attribute("href")
    entry.at(Step("category", _ATOM), many=True).read_attribute("term")


def _page_children(element: Element) -> Iterator[Element]:
    for child in element.children.values():
        if child.step.tag in _PAGE_PARTS:
            yield from _page_children(child)
        elif child.attributes or child.step.tag not in ("script", "style", "noscript", "iframe"):
            yield child


class _Writer:
    def __init__(self, value: Callable[[str, int], str], items: int) -> None:
        self.prefixes: set[str] = set()
        self._value, self._items = value, items
        self._numbers = count()
        self._written = 0

    def text(self, name: str) -> str:
        return escape(self._value(_LEAF_NAMES.get(name, name), next(self._numbers)))

    def xml(self, element: Element, namespace: str, depth: int = 0) -> str:
        tag, own = element.step.tag or "item", _FREE_PART.sub("", element.step.namespace)
        self.prefixes |= {name.partition(":")[0] for name in (tag, *element.attributes) if ":" in name}
        declared = f' xmlns="{escape(own)}"' if own != namespace else ""
        copies = []
        for _ in self._copies(element, depth):
            attributes = self._attributes(element.attributes)
            text = self.text(tag.rpartition(":")[2]) if element.has_text or not element.children else ""
            inner = "".join(self.xml(child, own, depth + 1) for child in element.children.values())
            copies.append(f"<{tag}{declared}{attributes}>{text}{inner}</{tag}>")
        return "".join(copies)

    def html(self, element: Element, parent: str, depth: int = 0) -> str:
        tag = element.step.tag or _fitting_tag(element, parent)
        if parent in _ONLY_CHILD and parent not in _PARENTS.get(tag, ()):
            between = _ONLY_CHILD[parent]
            return f"<{between}>{self.html(element, between, depth)}</{between}>"
        if tag in _PARENTS and parent not in _PARENTS[tag]:
            return f"<table>{self.html(element, 'table', depth)}</table>"
        usual = {_USUAL_ATTRIBUTES[tag]: None} if tag in _USUAL_ATTRIBUTES else {}
        copies = []
        for _ in self._copies(element, depth):
            # The mined attributes come first, in the order that a pattern expects.
            opening = f"<{tag}{self._attributes(element.attributes | usual | element.attributes)}>"
            copies.append(
                opening if tag in _VOID else f"{opening}{self._content(element, tag, depth)}</{tag}>\n"
            )
        return "".join(copies)

    def paragraphs(self) -> str:
        return "".join(
            f"<p>{self.text('description')} {_PROSE} {self._link()}</p>\n" for _ in range(self._items)
        )

    def article(self) -> str:
        def each(tag: str, name: str) -> str:
            return "".join(f"<{tag}>{self.text(name)}</{tag}>" for _ in range(self._items))

        rows = "".join(f"<tr>{each('td', 'name')}</tr>\n" for _ in range(self._items))
        return (
            f"<main><article><h1>{self.text('title')}</h1>\n{self.paragraphs()}"
            f"<h2>{self.text('title')}</h2>\n{self.paragraphs()}<ul>{each('li', 'name')}</ul>\n"
            f"<h2>{self.text('title')}</h2>\n<table><tr>{each('th', 'label')}</tr>\n{rows}</table>\n"
            "</article></main>\n"
        )

    def _link(self) -> str:
        return f'<a href="{self.text("url")}">{self.text("title")}</a>'

    def _content(self, element: Element, tag: str, depth: int) -> str:
        name = (element.attributes.get("class") or element.attributes.get("id") or tag).split(" ")[-1]
        if tag == "script":
            return "{}"
        has_text = (element.has_text or not element.children) and tag not in _ONLY_CHILD
        inner = "".join(self.html(child, tag, depth + 1) for child in element.children.values())
        if tag in _ONLY_CHILD and not inner:
            return self.html(Element(Step("td"), many=True), tag, depth + 1)
        return (self.text(name) if has_text else "") + inner

    def _attributes(self, attributes: dict[str, str | None]) -> str:
        def filled(name: str, value: str | None) -> str:
            if value is None:
                return self.text(name)
            return _FREE_PART.sub(lambda _: self.text("id"), escape(value))

        return "".join(f' {name}="{filled(name, value)}"' for name, value in attributes.items())

    def _copies(self, element: Element, depth: int) -> Iterator[None]:
        for _ in range(self._items if element.many else 1):
            if self._written < limits.MARKUP_ELEMENTS and depth < limits.MARKUP_DEPTH:
                self._written += 1
                yield


def _fitting_tag(element: Element, parent: str) -> str:
    if parent in _ONLY_CHILD:
        return _ONLY_CHILD[parent]
    if "href" in element.attributes and parent != "a":
        return "a"
    return "span" if _INLINE_ONLY.fullmatch(parent) else "div"
