"""Follows what Python or JavaScript source looks up in a parsed document.

The source is scanned, not parsed: it may be minified, or in either language. Each variable stands for the
element that it was last given. Every pattern reads a bounded stretch, so the time is linear.
"""

import re
from dataclasses import dataclass

from probeid import limits
from probeid.upstream.guesses.elements import NAME, Element, Step, path_steps, selector_steps

_MANY = (
    *("findall", "iterfind", "iter", "xpath", "find_all", "findAll", "select", "css", "cssselect"),
    *("querySelectorAll", "getElementsByTagName", "getElementsByClassName"),
)
_LOOKUPS = {
    *_MANY,
    "find",
    "findtext",
    "select_one",
    "css_first",
    "querySelector",
    "getElementById",
    "children",
}
_BY_PATH = ("findall", "iterfind", "iter", "xpath", "findtext", "getElementsByTagName")
_SELECTOR_MARKS = {"getElementById": "#", "getElementsByClassName": "."}
_ATTRIBUTE_READS = ("get", "attr", "getAttribute", "has_attr")
_TEXT_READS = ("text", "get_text", "textContent", "innerText", "string", "_")
_LOOPS = ("each", "map", "forEach", "flatMap", "filter", "find", "some")
_SAME_ELEMENT = ("first", "last", "eq", "slice", "toArray", "attrib", "attrs", "getroot", "documentElement")
_BUILT_IN = ("length", "trim", "toString")

_WORD = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*+")
_STRING = r"""(?:"((?:[^"\\\n]|\\.){0,200}+)"|'((?:[^'\\\n]|\\.){0,200}+)'|`([^`\n]{0,200}+)`)"""
_LITERAL = re.compile(rf"\s{{0,40}}(?:\[\s*)?(?:(?:\w+\.)?(\w{{1,40}})\s*\+\s*)?[rf]{{0,2}}{_STRING}")
_LINK = re.compile(
    r"""\s{0,40}[?!]?\.([\w$]{1,80})(\()?|(?:\?\.)?\[(?:-?\d|\d?:\w{0,20}|["']([^"'\n]{1,80})["'])\]"""
)
_ARGUMENTS = re.compile(rf"(?:{_STRING}|[^()\"'`]|\((?:{_STRING}|[^()\"'`]){{0,200}}+\)){{0,300}}+\)")
_KEYWORD = re.compile(
    r"""["']?([A-Za-z][\w-]*?)_?["']?\s*[=:]\s*(?:True|(?:\[\s*|re\.compile\(r?)?["']\^?([\w /:.+-]*))"""
)
_COMPARISON = re.compile(r"""\s?===?\s?["']([^"'\n]{1,80})["']""")
_CALLBACK = re.compile(r"\s{0,40}(?:async\s*)?(function\s*)?\(?\s*([\w$]+)(?:: \w+)?(?:\s*,\s*([\w$]+))?")
_WRAPPED = re.compile(r"\(\s{0,40}([\w$]{1,80})\s{0,40}\)")
_GIVEN_TO = re.compile(
    r"(?<![\w$])([\w$]++)(?:: ?\w[\w\[\]|. ]*+)?(?:\s*:?=\s*|\s+(in|of)\s+)"
    r"(?:await\s+|(?:enumerate|list|Array\.from)\(|\[\.\.\.|\(\s*)?(?:[\w$]++\.)*$"
)
_COMPREHENSION = re.compile(r"\bfor (\w+) in (?![^\n]*:\s*(?:\n|$))")
_FALLBACK = re.compile(
    r"\bif ?(?:not |\(!|(?=\(?[\w$]+(?: is None|\.length ==)))\(?([\w$]+)[^\n]*(?:\s*(?:#|//).*)?\s*\1$"
)
_PASSED_TO = re.compile(r"(?<![\w$])([\w$]++)\(\s*(?:self,\s*)?$")
_ENDS_ARGUMENT = re.compile(r"\s{0,40}([,):])")
_PARSER = re.compile(
    r"fromstring|XML|BeautifulSoup|load|parse|parseString|parseFromString|parseStringPromise"
)
_ROOT_NAMES = re.compile(r"\$\d?|soup|root|tree|doc|document|dom")
_OBJECT_PARSERS = re.compile(r"xml2js|fast-xml-parser|xmltodict")
_XML_PARSER = re.compile(r"(?i)xml|parser")
_NAMESPACE = re.compile(
    r"""(?<!\w)(\w{1,40}+)["']?\s?[:=]\s?["'](\{?(?:https?://|urn:)[^\s"'<>&]{1,200}+)["']"""
)
_INTERPOLATION = re.compile(r"\$?\{(?:\w+\.)?(\w+)(?:\[[\"'](\w+)[\"']\])?\}")
_PATH_SIGNS = re.compile(r"^[^\[]*[/{]|\[@|^\w+:(?!first$|last$)\w+$")
_FAILURE = re.compile(r"(?i)error|captcha|(?<!de)fault|no[_-]?results|not[_-]?found")
_NOT_ATTRIBUTES = ("recursive", "string", "text", "namespaces", "default")
_MOST_PASSES = 4
_LOOK_BACK = 120  # Characters before an expression, for what it is assigned or passed to.


@dataclass(frozen=True)
class _Binding:
    element: Element
    position: int
    is_object: bool  # The document was turned into plain objects, so properties name its elements.


def add_lookups(source: str, root: Element, document: Element) -> None:
    """Adds what `source` looks for. Property chains start at `document`, which is above the root."""
    scan = _Scan(source, root, document)
    # A function may stand before the call that tells what it is given, and so may those that it calls.
    for _ in range(_MOST_PASSES):
        if not scan.run(guessing=False):
            break
    scan.run(guessing=True)


class _Scan:
    def __init__(self, source: str, root: Element, document: Element) -> None:
        self._source, self._root, self._document = source, root, document
        self._constants = dict(_NAMESPACE.findall(source))
        self._has_objects = bool(_OBJECT_PARSERS.search(source))
        self._variables: dict[str, _Binding] = {}
        self._parameters: dict[str, _Binding] = {}  # By function: its first one.
        self._looped: dict[int, _Binding] = {}  # By where the loop names what it runs over.
        self._loop_names: set[str] = set()
        self._repeated: Element | None = None
        self._left = 0

    def run(self, guessing: bool) -> bool:
        """Whether it learned what another pass could use."""
        self._left, self._variables, self._repeated = limits.MARKUP_LOOKUPS, {}, None
        learned = len(self._parameters) + len(self._looped)
        previous = ""
        for word in _WORD.finditer(self._source):
            if self._left <= 0:
                break
            self._visit(word, previous, guessing)
            if word[0] != "self" or self._source.startswith(".", word.end()):
                previous = word[0]
        return len(self._parameters) + len(self._looped) > learned

    def _visit(self, word: re.Match[str], previous: str, guessing: bool) -> None:
        name, (start, end) = word[0], word.span()
        if self._source.startswith("(", end):
            self._visit_call(name, previous, start, end)
        elif name == "self" or (self._source[start - 1 : start] == "." and previous not in ("self", "this")):
            return
        elif previous in self._parameters and self._is_parameter(start):
            passed = self._parameters[previous]
            self._variables[name] = _Binding(passed.element, start, passed.is_object)
        elif known := self._known(name, start):
            self._follow(known.element, known.is_object, start, end)
        elif name != "re" and (link := _LINK.match(self._source, end)) and link[1] in _LOOKUPS:
            if _ROOT_NAMES.fullmatch(name):
                self._follow(self._root, False, start, end)
            elif guessing and (link[1] != "find" or self._looks_like_path(link.end())):
                self._follow(self._repeated or self._root, False, start, end)

    def _looks_like_path(self, start: int) -> bool:
        """Strings and arrays have a `find` too."""
        literal = self._literal(start)
        return bool(literal and re.match(r"[.{#]*/*[A-Za-z]", literal[0]))

    def _visit_call(self, name: str, previous: str, start: int, end: int) -> None:
        if _PARSER.fullmatch(name) and previous.lower() not in ("json", "yaml", "date", "feedparser"):
            is_xml = name.startswith("parseString") or (name == "parse" and _XML_PARSER.search(previous))
            is_object = self._has_objects and bool(is_xml)
            closed = _ARGUMENTS.match(self._source, end + 1)
            if closed and (is_object or name != "parse" or previous in ("ET", "etree", "ElementTree")):
                self._follow(self._document if is_object else self._root, is_object, start, closed.end())
        elif name == "$" or (name in self._variables and self._variables[name].element is self._root):
            if wrapped := _WRAPPED.match(self._source, end):
                if known := self._known(wrapped[1], start):
                    self._follow(known.element, False, start, wrapped.end())
            elif found := self._look_up(self._root, "querySelector", end + 1):
                self._follow(found[0], False, start, found[1])
            else:
                self._left -= 1

    def _known(self, name: str, position: int) -> _Binding | None:
        known = self._variables.get(name)
        ahead = name in self._loop_names and _COMPREHENSION.search(
            self._source, position, position + 2 * _LOOK_BACK
        )
        if ahead and ahead[1] == name:  # There a variable is used before it is assigned.
            return self._looped.get(ahead.end())
        # Minified code gives one short name to many things.
        reach = limits.MARKUP_SCOPE_CHARACTERS // (1 if len(name) > 2 or name == "$" else 8)
        return known if known and abs(position - known.position) < reach else None

    def _is_parameter(self, start: int) -> bool:
        before = self._before(start)
        called = _PASSED_TO.search(before)
        return bool(called and re.search(r"(def|function|async|private|\}|^)\s*$", before[: called.start()]))

    def _before(self, start: int) -> str:
        return self._source[max(0, start - _LOOK_BACK) : start]

    def _follow(self, element: Element, is_object: bool, start: int, end: int) -> None:
        """Walks the chain of calls and properties from `end`, and notes where its result goes."""
        self._left -= 1
        for _ in range(limits.MARKUP_DEPTH):
            link = _LINK.match(self._source, end)
            if link is None:
                break
            reached = self._object_link(element, link) if is_object else self._element_link(element, link)
            if reached is None:
                return
            element, end = reached
        before = self._before(start)
        if given := _GIVEN_TO.search(before):
            if given[1] in self._variables and _FALLBACK.search(before[: given.end(1)]):
                return  # The first choice is there, so the variable keeps it.
            self._variables[given[1]] = _Binding(element, start, is_object)
            if given[2] and re.search(r"\bfor\b", before):
                self._repeat(element)
                self._looped[start] = self._variables[given[1]]
                self._loop_names.add(given[1])
        elif (called := _PASSED_TO.search(before)) and (after := _ENDS_ARGUMENT.match(self._source, end)):
            self._parameters[called[1]] = _Binding(element, start, is_object)
            if after[1] == "," and not is_object:  # A helper, as in `text_of(entry, "title")`.
                self._look_up(element, "findtext", after.end())

    def _element_link(self, element: Element, link: re.Match[str]) -> tuple[Element, int] | None:
        name, end = link[1], link.end()
        if link[3]:
            self._read_attribute(element, link[3], end)
        elif name is None or (name in _SAME_ELEMENT and not link[2]):
            return element, end
        elif name in _TEXT_READS:
            element.has_text = True
        elif link[2]:
            literal, closed = self._literal(end), _ARGUMENTS.match(self._source, end)
            if name in _LOOKUPS and (found := self._look_up(element, name, end)):
                return found
            if name in _ATTRIBUTE_READS and literal and closed:
                self._read_attribute(element, literal[0], closed.end())
            elif name in _LOOPS and not literal:
                self._loop(element, False, end)
            elif closed and (name in _SAME_ELEMENT or name == "get"):
                return element, closed.end()
        elif name in ("href", "src"):
            element.read_attribute(name)
        return None

    def _object_link(self, element: Element, link: re.Match[str]) -> tuple[Element, int] | None:
        name, end = link[1] or link[3], link.end()
        if link[2]:
            literal, closed = self._literal(end), _ARGUMENTS.match(self._source, end)
            if name in _LOOPS:
                self._loop(element, True, end)
            if not closed or not (name == "slice" or (name == "get" and literal)):
                return None
            name, end = literal[0] if literal else None, closed.end()
        if name is None:
            return element, end
        if name == "$" and (inner := _LINK.match(self._source, end)):
            self._read_attribute(element, inner[1] or inner[3] or "", inner.end())
        elif name.startswith("@"):
            self._read_attribute(element, name.lstrip("@_"), end)
        elif name in ("_", "#text"):
            element.has_text = True
        elif re.fullmatch(NAME, name) and name not in _BUILT_IN:
            return element.at(Step(name)), end
        return None

    def _read_attribute(self, element: Element, name: str, end: int) -> None:
        compared = _COMPARISON.match(self._source, end)
        element.read_attribute(name, compared[1] if compared else None)

    def _loop(self, element: Element, is_object: bool, start: int) -> None:
        self._repeat(element)
        if callback := _CALLBACK.match(self._source, start):
            # Some libraries pass the index first, and nothing is ever looked up in an index.
            for name in filter(None, (callback[1] and "this", callback[2], callback[3])):
                self._variables[name] = _Binding(element, start, is_object)

    def _repeat(self, element: Element) -> None:
        if element.parent is not None:
            element.many, self._repeated = True, element

    def _look_up(self, element: Element, method: str, start: int) -> tuple[Element, int] | None:
        closed = _ARGUMENTS.match(self._source, start)
        if closed is None:
            return None
        text, end = self._literal(start) or ("", start)
        if method in _BY_PATH or (method == "find" and _PATH_SIGNS.search(text)):
            steps = path_steps(text, self._constants)
        else:
            steps = selector_steps(_SELECTOR_MARKS.get(method, "") + text)
        if method in ("find", "find_all", "findAll") and len(steps) <= 1 and (steps or not text):
            steps = _with_filters(steps, self._source[end : closed.end()])
        if not steps or any(map(_is_failure, steps)):
            return None
        found = element.at(*steps, many=method in _MANY)
        if found.many:
            self._repeated = found
        return found, closed.end()

    def _literal(self, start: int) -> tuple[str, int] | None:
        """The string at `start` with its namespace constants filled in, and where it ends."""
        found = _LITERAL.match(self._source, start)
        if found is None:
            return None
        text = self._constants.get(found[1], "") + (found[2] or found[3] or found[4] or "")
        text = _INTERPOLATION.sub(lambda name: self._constants.get(name[2] or name[1], "\0"), text)
        return text.replace("{{", "{").replace("}}", "}"), found.end()


def _is_failure(step: Step) -> bool:
    """Code looks for such an element in order to give up."""
    return any(_FAILURE.search(text or "") for text in (step.tag, *dict(step.attributes).values()))


def _with_filters(steps: list[Step], arguments: str) -> list[Step]:
    """BeautifulSoup's further arguments: a class, keywords or a dictionary."""
    filters = {
        name: value or None for name, value in _KEYWORD.findall(arguments) if name not in _NOT_ATTRIBUTES
    }
    if bare_class := re.match(r""",\s*["']([\w -]+)["']\s*[,)]""", arguments):
        filters["class"] = bare_class[1]
    if not filters or "=>" in arguments or "function" in arguments:
        return steps
    return [Step(steps[0].tag if steps else "", attributes=tuple(filters.items()))]
