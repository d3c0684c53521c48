"""Finds the elements that source code cuts out of a document with regular expressions."""

import re
from itertools import islice

from probeid import limits
from probeid.upstream.guesses.elements import NAME, Element, Step

# An opening tag, then a group or a wildcard. A template that builds markup has neither.
_TAG = re.compile(
    rf"<({NAME})((?:\[\^?[^\]\n]{{1,8}}\]|[^<>\n]){{0,200}}+)>"
    r"(?:\\s[*+]|\(\?:|<!\\\[CDATA\\\[|\)\?){0,4}(\(?(?:\?P?<\w+>)?(?:\.[*+]|\[\^|\[\\s|\\[dw]))?"
)
_ATTRIBUTE = re.compile(rf"(?<![\w\\-])({NAME})=\\?[\"'](?:\[\^[^\]]*\][*+]\??)?([\w /:.-]*)(\(?)")
_CAPTURED_ATTRIBUTE = re.compile(r"=\\?[\"']\(")
_ALL_MATCHES = re.compile(r"find(?:all|iter)\(\s*r?[\"']+$")
_GLOBAL_FLAG = re.compile(r"[^\n]{0,200}?>/[imsu]{0,4}g")
_CLOSING = re.compile(r"[^\n]{0,40}?<\\?/")
_TAG_BY_NAME = re.compile(r"<\$?\{\w+\}[^<\n]{0,30}>[^<\n]{0,30}\((?:\.|\[)")
_NAMED_TAG = re.compile(
    rf"(?i:tag|extract|text|field)\w{{0,20}}\((?:[\w$\[\]]{{1,40}}, ?)?[\"']({NAME})[\"']"
)


def add_tag_patterns(source: str, root: Element) -> None:
    """A pattern that is matched many times holds those that follow it closely."""
    holder, held_until = root, 0
    for tag in islice(filter(_is_pattern, _TAG.finditer(source)), limits.MARKUP_LOOKUPS):
        start = tag.start()
        many = bool(
            _ALL_MATCHES.search(source[max(0, start - 40) : start]) or _GLOBAL_FLAG.match(source, start)
        )
        attributes = tuple(
            (name, f"{value}{{}}" if value and group else value or None)
            for name, value, group in _ATTRIBUTE.findall(re.sub(r"\\s[*+]?", " ", tag[2]))
        )
        parent = holder if start < held_until else root
        element = parent.at(Step(tag[1], attributes=attributes), many=many)
        if many and parent is root and tag[3] and "[^" not in tag[3]:
            holder, held_until = element, start + limits.MARKUP_SCOPE_CHARACTERS // 4
    if _TAG_BY_NAME.search(source):  # A helper builds the pattern from the name that it is given.
        for call in islice(_NAMED_TAG.finditer(source), limits.MARKUP_LOOKUPS):
            holder.at(Step(call[1]))


def _is_pattern(tag: re.Match[str]) -> bool:
    return bool((tag[3] and _CLOSING.match(tag.string, tag.end())) or _CAPTURED_ATTRIBUTE.search(tag[2]))
