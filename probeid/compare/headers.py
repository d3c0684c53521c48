"""Tells a product's new version in a request header from other changes to a request."""

import re

from probeid.model.difference import Difference

# Short, so that little else can travel in its place.
_VERSION = r"v?\d{1,4}(?:\.\d{1,4}){0,2}(?:[-.]?(?:a|b|rc|alpha|beta|dev|post)\.?\d{0,4})?(?![\w.])"
_ANY_VERSION = re.compile(rf"(?<![\w.]){_VERSION}")
_PRODUCT_VERSION = re.compile(rf"(?<=[A-Za-z]/)(?=v?\d+\.\d){_VERSION}")  # As in `shop-client/1.4`.
_NAMES_A_VERSION = re.compile("user-agent|version", re.IGNORECASE)


def is_version_header(difference: Difference) -> bool:
    match difference.path, difference.expected, difference.observed:
        case ("network", _, "headers", str(name)), str(before), str(after):
            version = _ANY_VERSION if _NAMES_A_VERSION.search(name) else _PRODUCT_VERSION
            return version.split(before) == version.split(after)
    return False
