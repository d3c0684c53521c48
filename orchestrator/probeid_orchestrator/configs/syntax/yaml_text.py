"""Reads YAML into the values that JSON has."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from probeid.errors import UsageError
from probeid.limits import CONFIG_YAML_VALUES
from probeid.model.values import Json
from probeid_orchestrator.configs.syntax.errors import broken

# Text from a web page. It would parse, as other keys than those that the user sees.
_FALSE_SPACE = re.compile(r"^ *(\u00a0[ \u00a0-]*[\w.-]+:|(- )?[\w.-]+:\u00a0|-\u00a0)", re.MULTILINE)


def load_yaml(path: Path, text: str, as_text: tuple[str, ...] = ()) -> Json:
    """Values with a tag in `as_text` keep their spelling. So do dates, which JSON lacks."""
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
    from ruamel.yaml.error import YAMLError

    class Constructor(SafeConstructor):
        """A class of its own, as constructors are registered on the class."""

    for tag in ("timestamp", "value", "binary", *as_text):
        Constructor.add_constructor(f"tag:yaml.org,2002:{tag}", SafeConstructor.construct_yaml_str)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = Constructor
    try:
        return reader.load(text)
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        # The parser's own message quotes the text, which may hold a credential.
        cause = "this is neither JSON nor one valid YAML document"
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise UsageError(f"{path}: {cause}.") from None
        if isinstance(error, DuplicateKeyError):
            cause = "a key is given twice"
        elif text[mark.index : mark.index + 1] == "\t":
            cause = "YAML is indented with spaces, not tabs"
        elif text[mark.index : mark.index + 1] == "@":
            cause = "a value that begins with @ needs quotes"
        elif "escape" in str(getattr(error, "problem", "")):
            cause = "a backslash between double quotes must be doubled"
        raise broken(path, text, min(mark.line, text.count("\n")) + 1, cause) from None


def load_settings(path: Path, text: str) -> Json:
    """Numbers stay text: an argument `1.10` is not `1.1`. Aliases are spelled out."""

    def plain(value: Json, budget: Iterator[int]) -> Json:
        if next(budget, None) is None:
            raise UsageError(f"{path} holds over {CONFIG_YAML_VALUES:,} values, counting those of aliases.")
        if isinstance(value, dict):
            return {_key(key): plain(inner, budget) for key, inner in value.items()}
        return [plain(inner, budget) for inner in value] if isinstance(value, list | set | tuple) else value

    if found := _FALSE_SPACE.search(text):
        raise broken(path, text, text.count("\n", 0, found.start()) + 1, "YAML is laid out with plain spaces")
    return plain(load_yaml(path, text, as_text=("int", "float")), iter(range(CONFIG_YAML_VALUES)))


def _key(key: Json) -> str:
    return key if isinstance(key, str) else json.dumps(key, default=str)
