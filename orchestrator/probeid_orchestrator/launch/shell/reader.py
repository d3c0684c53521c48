"""Follows a shell script to the one program that it starts. Nothing is run."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from tree_sitter import Node

from probeid import limits
from probeid.errors import UsageError
from probeid.launchers.words import program_name
from probeid_orchestrator.launch.shell import queries
from probeid_orchestrator.launch.shell.expansion import Expander
from probeid_orchestrator.launch.shell.state import UNKNOWN, ShellState, UnreadableError
from probeid_orchestrator.launch.shell.syntax import commands_in, parsed, reads_variables, text_of
from probeid_orchestrator.text_files import read_env_file, read_text
from probeid_sandbox.discovery.host_files import is_venv

# These change nothing that a sandbox would keep.
_PASSED_OVER = (":", "true", "printf", "mkdir", "touch", "sleep", "umask", "ulimit", "trap", "shopt", "wait")
_VERSION_MANAGERS = ("nvm", "fnm", "nodenv", "pyenv", "asdf", "mise", "volta", "brew")
_SETS_UP_A_SHELL = re.compile(
    r".*/(\.?(bashrc|bash_profile|z?profile|zshrc|zshenv)|(nvm|asdf)\.sh|bash_completion|(\.cargo|bin)/env)"
)
_PRINTS_A_FILE = re.compile(r"""\$\((cat|e?grep -E?v ['"]?\^\S*#\S*) [^|;&]+(\| *(xargs|grep -v)[^;&]*)?\)""")
_ONLY_SETS = re.compile(r"([ \t]*(#.*|(export +)?\w+=[^;&|\n]*)?\n)*+")
_WORDS = ("word", "string", "raw_string", "concatenation", "simple_expansion", "expansion")


@dataclass(frozen=True)
class Start:
    """A program that a script starts, with the shell as it then is."""

    words: list[str]
    state: ShellState


@dataclass
class Findings:
    """What was met on the way to the program."""

    scripts: list[Path] = field(default_factory=list)  # Sourced, and followed.
    env_files: list[Path] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # What sets up a shell or picks a runtime.


class _EndError(Exception):
    def __init__(self, code: str = "0", *, returns: bool = False) -> None:
        self.code, self.returns = code, returns


class Reader:
    """Goes through a script as its shell would. Each method says whether its part succeeds."""

    def __init__(self, state: ShellState, findings: Findings) -> None:
        self._state, self._findings = state, findings
        self._expander = Expander(state, self._output_of)
        self._start: Start | None = None
        self._printed: list[str] = []
        self._functions: dict[str, Node | None] = {}

    def read(self, text: str) -> Start:
        try:
            self._script(text)
        except _EndError as end:
            if self._start is None and end.code != "0":
                unset = ", ".join(dict.fromkeys(self._state.unset))
                raise UnreadableError(
                    "exits with an error" + f", and finds no {unset}" * bool(unset)
                ) from None
        except (UsageError, OSError):
            raise UnreadableError("reads a file that cannot be read as text") from None
        except RecursionError:
            raise UnreadableError("calls itself") from None
        if self._start is None:
            raise UnreadableError("starts no program")
        return self._start

    def _script(self, text: str) -> bool:
        root = parsed(text)
        if root.has_error:
            raise UnreadableError("has syntax that cannot be read")
        return self._all(root.children)

    def _all(self, nodes: Sequence[Node]) -> bool:
        succeeded = True
        for node in nodes:
            if node.type == "&":
                raise UnreadableError("starts a program in the background")
            if node.is_named and node.type != "comment":
                succeeded = self._run(node)
        return succeeded

    def _run(self, node: Node) -> bool:
        parts = [one for one in node.named_children if one.type != "comment"]
        match node.type:
            case "command":
                return self._command(parts)
            case "list":
                first, both = self._run(parts[0]), any(one.type == "&&" for one in node.children)
                return self._run(parts[1]) if first == both else first
            case "negated_command":
                return not self._run(parts[0])
            case "compound_statement" | "variable_assignments":
                return self._all(node.children)
            case "redirected_statement" if reads_variables(parts):
                self._state.exported.update(self._load(parts[1]))
            case "redirected_statement":
                return self._redirected(parts)
            case "pipeline" if all(re.match(r"tee\b", text_of(one)) for one in parts[1:]):
                return self._run(parts[0])
            case "pipeline":
                raise UnreadableError("has a pipeline")
            case "test_command":
                return queries.holds(list(self._condition(node))[1:-1], self._state)
            case "if_statement":
                self._branch(node)
            case "case_statement":
                self._case(parts)
            case _:
                self._define(node, parts)
        return True

    def _define(self, node: Node, parts: list[Node]) -> None:
        match node.type:
            case "function_definition":
                self._functions[text_of(parts[0])] = node.child_by_field_name("body")
            case "variable_assignment":
                self._assign(node)
            case "declaration_command":
                self._declare(text_of(node.children[0]), parts)
            case "unset_command":
                self._state.exported -= set(map(text_of, parts))
                self._state.variables |= dict.fromkeys(map(text_of, parts), "")
            case _:
                raise UnreadableError(f"has a {node.type.replace('_', ' ')}")

    def _condition(self, node: Node) -> Iterator[str]:
        if node.type in _WORDS or node.type == "command_substitution" or not node.children:
            yield Expander(self._state, self._output_of, fills=False).value(node)
        else:
            yield from (word for part in node.children for word in self._condition(part))

    def _branch(self, node: Node) -> bool:
        """Whether this clause or one within it was taken."""
        own = [one for one in node.children if one.type not in ("elif_clause", "else_clause")]
        then = next((at for at, one in enumerate(own) if one.type == "then"), 0)
        if self._all(own[:then]):
            self._all(own[then:])
            return True
        return any(self._branch(one) for one in node.children if one not in own)

    def _case(self, parts: list[Node]) -> None:
        if UNKNOWN in (value := self._expander.value(parts[0])):
            raise UnreadableError("branches on what only running it would tell")
        for item in parts[1:]:
            patterns = item.children_by_field_name("value")
            if any(fnmatchcase(value, self._expander.value(pattern)) for pattern in patterns):
                self._all([one for one in item.children if one not in patterns])
                return

    def _redirected(self, parts: list[Node]) -> bool:
        """A server's stderr may go anywhere. Its other streams are the protocol's."""
        before = self._start
        try:
            return self._run(parts[0])
        finally:
            is_log = (re.match(r"2>", text_of(one)) and one.named_child_count == 2 for one in parts[1:])
            if self._start is not before and not all(is_log):
                raise UnreadableError(f"redirects the input or output of {self._started()}")

    def _assign(self, node: Node) -> str:
        name = text_of(node.children[0])
        earlier = self._state.get(name) or "" if node.children[1].type == "+=" else ""
        self._state.set(name, earlier + self._expander.value(node.child_by_field_name("value")))
        return name

    def _declare(self, keyword: str, parts: list[Node]) -> None:
        exports = keyword == "export" or "-x" in map(text_of, parts)
        for part in parts:
            if part.type == "variable_assignment":
                names = [self._assign(part)]
            elif _PRINTS_A_FILE.fullmatch(text_of(part)):
                names = self._load(next(commands_in(part)))
            else:
                pairs = [word.partition("=") for word in self._expander.words(part) if word[:1] != "-"]
                self._state.variables |= {name: value for name, equals, value in pairs if equals}
                names = [name for name, _, _ in pairs]
            if exports:
                self._state.exported.update(names)

    def _load(self, node: Node) -> list[str]:
        """From the file that `node` names last, for `export $(cat .env | xargs)` and the like."""
        file = self._state.path(self._expander.value(node.named_children[-1]))
        values = read_env_file(file) if file.is_file() else {}
        self._state.variables |= values
        self._findings.env_files += [file] * bool(values)
        return list(values)

    def _command(self, parts: list[Node]) -> bool:
        assignments = [one for one in parts if one.type == "variable_assignment"]
        nodes = (one.children[0] if one.type == "command_name" else one for one in parts[len(assignments) :])
        words = [word for node in nodes for word in self._expander.words(node)]
        if not words or self._is_builtin(words):
            return True
        if words[0] in ("cd", "pushd"):
            return self._change_folder([word for word in words[1:] if not word.startswith("-")])
        if words[0] in (".", "source") and words[1:]:
            return self._source(self._state.path(words[1]))
        if body := self._functions.get(words[0]):
            return self._call(body, words[1:])
        if answer := (False, "") if words[0] == "false" else queries.answer(words, self._state):
            self._printed.append(answer[1])
            return answer[0]
        if self._start:
            raise UnreadableError(f"runs {self._started()} as well as another program")
        own = Reader(copy.deepcopy(self._state), self._findings)
        own._state.exported.update(map(own._assign, assignments))
        self._start = Start(words[words[0] in ("exec", "command") :], own._state)
        if words[0] == "exec":
            raise _EndError
        return True

    def _started(self) -> str:
        assert self._start
        return f"`{program_name(self._start.words[0]).replace(UNKNOWN, '…')}`"

    def _is_builtin(self, words: list[str]) -> bool:
        """Carries out those that always succeed."""
        state = self._state
        match words:
            case ["exit" | "return" as word, *code]:
                raise _EndError(*code[:1], returns=word == "return")
            case ["shift", *count] if "".join(count).isdecimal() or not count:
                del state.arguments[1 : 1 + int("".join(count) or 1)]
            case ["set", "--", *arguments]:
                state.arguments[1:] = arguments
            case ["set", *options]:
                for option in options:
                    if re.fullmatch(r"[-+]\w*a\w*", option) or (option[1:] == "o" and "allexport" in options):
                        state.exports_all = option[0] == "-"
            case [manager, *rest] if manager in _VERSION_MANAGERS and not {"exec", "run", "x"} & {*rest[:1]}:
                self._findings.skipped.append(manager)
                self._printed.append(UNKNOWN)
            case ["eval", text] if text == UNKNOWN and self._findings.skipped:
                pass
            case _:
                self._printed += [UNKNOWN] * (words[0] == "printf")
                return words[0] in _PASSED_OVER or words == ["exec"]
        return True

    def _change_folder(self, operands: list[str]) -> bool:
        folder = self._state.path(operands[0] if operands else self._state.get("HOME") or "")
        if not folder.is_dir():
            raise UnreadableError(f"changes to {folder}, which is not a folder")
        self._state.folder = folder
        return True

    def _source(self, file: Path) -> bool:
        state = self._state
        if _SETS_UP_A_SHELL.fullmatch(str(file)):
            self._findings.skipped.append(file.name)
        elif file.name == "activate" and is_venv(file.parents[1]):
            state.set("PATH", f"{file.parent}:{state.get('PATH')}")
            state.variables["VIRTUAL_ENV"] = str(file.parents[1])
            state.exported.add("VIRTUAL_ENV")
        elif not file.is_file():
            return False
        elif len(self._findings.scripts) >= limits.WRAPPER_SCRIPTS:
            raise UnreadableError("sources too many files")
        else:
            text = read_text(file)
            # Variables become the launch's, and no digest of credentials goes into a bank.
            only_sets = _ONLY_SETS.fullmatch(f"{text}\n")
            (self._findings.env_files if only_sets else self._findings.scripts).append(file)
            outer, state.source = state.source, str(file)
            try:
                return self._call(text, state.arguments[1:])
            finally:
                state.source = outer
        return True

    def _call(self, body: Node | str, arguments: list[str]) -> bool:
        outer = self._state.arguments
        self._state.arguments = [*outer[:1], *arguments]
        try:
            return self._script(body) if isinstance(body, str) else self._run(body)
        except _EndError as end:
            if not end.returns:
                raise
            return end.code == "0"
        finally:
            self._state.arguments = outer

    def _output_of(self, node: Node) -> str:
        """A program that is run only for its output leaves that unknown."""
        inner = Reader(copy.deepcopy(self._state), self._findings)
        try:
            inner._all(node.children)
        except (UnreadableError, _EndError):
            return UNKNOWN
        self._state.secrets |= inner._state.secrets
        return UNKNOWN if inner._start else "".join(inner._printed)
