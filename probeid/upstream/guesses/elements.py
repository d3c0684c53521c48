"""The elements that a parser expects, and the paths and CSS selectors that name them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

NAME = r"[A-Za-z_][A-Za-z0-9_.-]{0,80}+(?::[A-Za-z_][A-Za-z0-9_.-]{0,80}+)?"

_PATH_STEP = re.compile(r"(?:\{[^}]*\}|\[[^\]]*\]|[^/\[{])+")
_PATH_NAME = re.compile(rf"(?:\w+::)?(?:\{{([^}}]*)\}})?({NAME}|\*)(\[.*)?")
_PREDICATE = re.compile(rf"@({NAME})(?:\s*[=,]\s*[\"']([^\"']*))?")
_CSS_PSEUDO = re.compile(r"(\[[^\]]*\])|(?<!\\)::?[\w-]+(?:\([^)]*\))?")
_CSS_WORD = re.compile(r"(?:\[[^\]]*\]|[^\s>+~,\[])+|[+~,]")
_CSS_STEP = re.compile(rf"({NAME.replace('.-', '-')}|\*)?((?:[.#][\w-]++|\[[^\]]*\])*)")
_CSS_PART = re.compile(rf"([.#])([\w-]+)|\[\s*({NAME})\s*(?:([~|^$*]?)=\s*[\"']?([^\"'\]]*))?[^\]]*\]")


@dataclass(frozen=True)
class Step:
    """What one step of a path or selector asks of an element."""

    tag: str  # Empty is any.
    namespace: str = ""
    attributes: tuple[tuple[str, str | None], ...] = ()  # None is any value, and `{}` marks a free part.


@dataclass(eq=False)
class Element:
    """An element that the code looks for, with all that it looks for inside."""

    step: Step = Step("")
    parent: "Element | None" = None
    many: bool = False
    has_text: bool = False  # Said of one that has children too.
    attributes: dict[str, str | None] = field(default_factory=dict)
    children: dict[Step, "Element"] = field(default_factory=dict)

    def at(self, *steps: Step, many: bool = False) -> "Element":
        """The descendant at these steps, which is added if it is new."""
        element = self
        for step in steps:
            if step not in element.children:
                element.children[step] = Element(step, element, attributes=dict(step.attributes))
            element = element.children[step]
        element.many |= many and element is not self
        return element

    def read_attribute(self, name: str, compared_with: str | None = None) -> None:
        if re.fullmatch(NAME, name) and not name.startswith("xmlns") and self.attributes.get(name) is None:
            self.attributes[name] = compared_with


def path_steps(path: str, namespaces: Mapping[str, str]) -> list[Step]:
    """The steps of an ElementTree path or a plain XPath. Empty if it is neither."""
    steps: list[Step] = []
    for text in _PATH_STEP.findall(path.partition("|")[0].strip()):
        if text.startswith("@") and steps and re.fullmatch(NAME, text[1:]):
            last = steps.pop()
            steps.append(Step(last.tag, last.namespace, (*last.attributes, (text[1:], None))))
        elif found := _PATH_NAME.fullmatch(text):
            prefix, _, local = found[2].rpartition(":")
            namespace = (found[1] or namespaces.get(prefix, "")).strip("*")
            attributes = tuple((one[1], one[2]) for one in _PREDICATE.finditer(found[3] or ""))
            steps.append(Step((local if namespace else found[2]).strip("*"), namespace, attributes))
        elif text not in (".", "..", "text()"):
            return []
    return steps


def selector_steps(selector: str) -> list[Step]:
    """The steps of a CSS selector's first alternative. Empty if it is none."""
    steps: list[Step] = []
    bare = _CSS_PSEUDO.sub(lambda found: found[1] or "", selector).replace("\\", "")
    for word in _CSS_WORD.findall(bare):
        if word == ",":
            break
        if word in "+~":
            del steps[-1:]
        elif found := _CSS_STEP.fullmatch(word):
            steps.append(Step((found[1] or "").strip("*"), attributes=_selected_attributes(found[2])))
        else:
            return []
    return steps


def _selected_attributes(text: str) -> tuple[tuple[str, str | None], ...]:
    attributes: dict[str, str | None] = {}
    for mark, word, name, operator, value in _CSS_PART.findall(text):
        if mark == "." or (name == "class" and value):
            attributes["class"] = f"{attributes.get('class') or ''} {word or value}".strip()
        elif mark:
            attributes["id"] = word
        else:
            attributes[name] = {"^": f"{value}{{}}", "$": f"{{}}{value}"}.get(operator, value or None)
    return tuple(attributes.items())
