"""Follows a shell script to the one program that it starts. Nothing is run."""

import copy
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tree_sitter import Node

from probeid import limits
from probeid.errors import UsageError
from probeid_orchestrator.launch.installed_programs import first_foreign, is_installed
from probeid_orchestrator.launch.shell import queries, syntax
from probeid_orchestrator.launch.shell.expansion import Expander
from probeid_orchestrator.launch.shell.state import ShellState, UnreadableError
from probeid_orchestrator.launch.shell.syntax import text_of
from probeid_orchestrator.text_files import read_env_file, read_text
from probeid_sandbox.discovery.host_files import is_venv

_PROFILES = (".bashrc", ".bash_profile", ".profile", ".zprofile", ".zshrc", ".zshenv")
_MANAGERS_FILES = ("nvm.sh", "asdf.sh", "bash_completion", "env")
_OPTIONS = re.compile(r"( [-+]([aeux]+|[aeux]*o (pipefail|errexit|nounset|xtrace|allexport)))+")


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


class _ExitError(Exception):
    pass


class Reader:
    """Goes through a script as bash would. Each method says whether its part succeeds."""

    def __init__(self, state: ShellState, findings: Findings) -> None:
        self._state, self._findings = state, findings
        self._start: Start | None = None
        self._printed: list[str | None] = []  # None for output that is not followed.

    def read(self, text: str) -> Start:
        try:
            self._all(syntax.checked(text).children)
        except _ExitError:
            unset = ", ".join(dict.fromkeys(self._state.unset))
            raise UnreadableError("exits early" + f", and finds no {unset}" * bool(unset)) from None
        except (UsageError, OSError):
            raise UnreadableError("reads a file that cannot be read as text") from None
        except RecursionError:
            raise UnreadableError("is nested too deeply") from None
        if self._start is None:
            raise UnreadableError("starts no program")
        return self._start

    def _expander(self, optional: str = "") -> Expander:
        return Expander(self._state, self._output_of, optional)

    def _all(self, nodes: Sequence[Node]) -> bool:
        results = [self._run(node) for node in nodes if node.is_named and node.type != "comment"]
        return all(results[-1:])

    def _run(self, node: Node) -> bool:
        parts = [one for one in node.named_children if one.type != "comment"]
        match node.type:
            case _ if self._start:
                pass  # Only `echo` and `exit` can follow.
            case "command":
                return self._command(node, parts)
            case "list":
                first, both = self._run(parts[0]), any(one.type == "&&" for one in node.children)
                return self._run(parts[1]) if first == both else first
            case "negated_command":
                return not self._run(parts[0])
            case "compound_statement" | "variable_assignments" if node.children[0].type != "((":
                return self._all(parts)
            case "redirected_statement":
                succeeded = self._run(parts[0])
                if not all(text_of(one).startswith("2>") for one in parts[1:]):
                    if self._start:
                        raise UnreadableError("redirects the server's output")
                    self._printed = [None for _ in self._printed]
                return succeeded
            case "test_command":
                words = list(self._condition(node, splits=node.children[0].type == "["))
                return queries.holds(words[1:-1], self._state)
            case "if_statement":
                return self._branch(node) is not False
            case _:
                self._define(node, parts)
        return True

    def _define(self, node: Node, parts: list[Node]) -> None:
        match node.type:
            case "variable_assignment":
                self._assign(node)
            case "declaration_command" if node.children[0].type == "export":
                self._state.exported.update(name for part in parts for name in self._export(part))
            case "unset_command" if all(one.type == "variable_name" for one in parts):
                for name in map(text_of, parts):
                    self._state.remove(name)
            case _:
                raise UnreadableError(f"has a {node.type.replace('_', ' ')}")

    def _condition(self, node: Node, *, splits: bool) -> Iterator[str]:
        if node.type in ("test_command", "unary_expression", "binary_expression"):
            yield from (word for part in node.children for word in self._condition(part, splits=splits))
        elif splits or not node.is_named:
            yield from self._expander(r"\w+").words(node)
        elif re.search(r"[*?[(]", value := self._expander(r"\w+").value(node)):
            raise UnreadableError("compares with a pattern")
        else:
            yield value

    def _branch(self, node: Node) -> bool | None:
        """None if neither this clause nor one within it is taken."""
        own = [one for one in node.children if one.type not in ("elif_clause", "else_clause")]
        then = next((at for at, one in enumerate(own) if one.type == "then"), 0)
        if self._all(own[:then]):
            return self._all(own[then:])
        results = (self._branch(one) for one in node.children if one not in own)
        return next((result for result in results if result is not None), None)

    def _assign(self, node: Node) -> str:
        if node.children[0].type != "variable_name":
            raise UnreadableError("has an array")
        name = text_of(node.children[0])
        earlier = self._state.get(name) or "" if node.children[1].type == "+=" else ""
        expander = self._expander(name if name.endswith(("PATH", "OPTIONS")) else "")  # As in A=$A:more.
        self._state.set(name, earlier + expander.value(node.child_by_field_name("value")))
        return name

    def _export(self, node: Node) -> list[str]:
        if node.type == "variable_assignment":
            return [self._assign(node)]
        if node.type == "variable_name":
            return [text_of(node)]
        if not syntax.PRINTS_A_FILE.fullmatch(text_of(node)):
            raise UnreadableError("exports something other than a name")
        self._require_installed("cat", "grep", "xargs")
        file = self._state.path(self._expander().value(next(syntax.commands_in(node)).named_children[-1]))
        values = read_env_file(file) if file.is_file() else {}
        for name, value in values.items():
            self._state.set(name, value)
        self._findings.env_files += [file] * bool(values)
        return list(values)

    def _command(self, node: Node, parts: list[Node]) -> bool:
        if manager := syntax.PICKS_A_RUNTIME.fullmatch(text_of(node)):
            self._require_installed(manager[1] or manager[3])
            self._findings.skipped.append(Path(manager[1] or manager[3]).name)
            return True
        assignments = [one for one in parts if one.type == "variable_assignment"]
        nodes = (one.children[0] if one.type == "command_name" else one for one in parts[len(assignments) :])
        expander = self._expander(r"\w+" if syntax.name_of(node) in ("test", "echo") else "")
        words = [word for one in nodes for word in expander.words(one)]
        if syntax.is_program(node) and (started := words[words[:1] in (["exec"], ["command"]) :]):
            self._state.exported.update([self._assign(one) for one in assignments])
            self._start = Start(started, self._state)
            return True
        if assignments or syntax.is_program(node):
            raise UnreadableError("sets variables for something other than its program")
        return self._builtin(words)

    def _builtin(self, words: list[str]) -> bool:
        state = self._state
        match words:
            case ["exit", *_]:
                raise _ExitError
            case [":" | "true" | "false" as name, *_]:
                return name != "false"
            case ["echo", *_]:
                self._printed.append(None)
            case ["test", *condition]:
                return queries.holds(condition, state)
            case ["shift"] if state.arguments[1:]:
                del state.arguments[1]
            case ["set", *options] if _OPTIONS.fullmatch(line := " ".join(["", *options])):
                for sign in re.findall(r" ([-+])(?:\w*a|\w*o allexport)", line):
                    state.exports_all = sign == "-"
            case ["cd", path] | ["cd", "--" | "-P", path] if not path.startswith("-"):
                if not (folder := state.path(path)).is_dir():
                    raise UnreadableError("changes to a folder that does not exist")
                state.folder = (state.folder / path).resolve() if "-P" in words else folder
            case ["." | "source", path, *options] if options in ([], ["--no-use"]):
                return self._source(path)
            case _:
                self._require_installed(words[0])
                self._printed.append(output := queries.answer(words, state))
                return output is not None
        return True

    def _require_installed(self, *programs: str) -> None:
        if file := first_foreign(list(programs), self._state.folder, self._state.get("PATH") or ""):
            raise UnreadableError(f"runs a `{file.name}` of its own")

    def _source(self, path: str) -> bool:
        state, file = self._state, self._state.path(path)
        on_path = (state.folder / one / path for one in (state.get("PATH") or "").split(":"))
        meant = (state.folder / path, *(() if "/" in path else filter(os.path.isfile, on_path)))
        if any(os.path.realpath(one) != os.path.realpath(file) for one in meant):
            raise UnreadableError("sources a file by way of PATH or a link")
        is_profile = file in (Path("/etc/profile"), *(Path.home() / name for name in _PROFILES))
        if is_profile or (file.name in _MANAGERS_FILES and is_installed(file)):
            self._findings.skipped.append(file.name)
        elif not file.is_file():
            return False
        elif file.name == "activate" and is_venv(file.parent.parent):
            state.set("PATH", f"{file.parent}:{state.get('PATH')}")
            state.set("VIRTUAL_ENV", str(file.parent.parent))
            state.exported.add("VIRTUAL_ENV")
        elif len(self._findings.scripts) >= limits.WRAPPER_SCRIPTS:
            raise UnreadableError("sources too many files")
        else:
            root = syntax.checked(read_text(file))
            # Variables become the launch's, and no digest of credentials goes into a bank.
            has_commands = any(syntax.commands_in(root))
            (self._findings.scripts if has_commands else self._findings.env_files).append(file)
            outer, state.source = state.source, str(file)
            succeeded = self._all(root.children)
            if self._start:
                raise UnreadableError(f"starts a program from {file.name}")
            state.source = outer
            return succeeded
        return True

    def _output_of(self, node: Node) -> str:
        inner = Reader(copy.deepcopy(self._state), self._findings)
        output = inner._printed if inner._all(node.children) and not inner._start else []
        if len(output) != 1 or output[0] is None:
            raise UnreadableError("takes a value from a program's output")
        self._state.secrets |= inner._state.secrets
        return output[0]
