"""Runs scripts in sandboxes, a step at a time."""

import json
import os
import select
import sys
import textwrap
from dataclasses import replace

from probeid_sandbox import open_sandbox
from probeid_sandbox.interface import Limits, Spec
from tests.support.processes import PATIENCE_SECONDS

MIB = 1 << 20
LIMITS = Limits(
    memory_bytes=1024 * MIB,
    disk_bytes=16 * MIB,
    processes=64,
    cpu_seconds=120,
    file_bytes=MIB,
    changed_files=100,
    request_bytes=64 * 1024,
    network_events=200,
)
PYTHON = os.path.realpath(sys.executable)

# Each line of input is code. The answer is the value of its last expression, or the name of its error.
_INTERPRETER = """
import ast, errno, json, os, sys, time
for line in sys.stdin:
    *steps, last = ast.parse(json.loads(line)).body
    try:
        is_value = isinstance(last, ast.Expr)
        exec(compile(ast.Module(steps if is_value else [*steps, last], []), "step", "exec"))
        value = eval(compile(ast.Expression(last.value), "step", "eval")) if is_value else None
    except Exception as error:
        value = errno.errorcode.get(getattr(error, "errno", None), type(error).__name__)
    print(json.dumps(value, default=repr), flush=True)
"""


def spec_of(*command, limits=None, **settings):
    return Spec(command, replace(LIMITS, **limits or {}), **settings)


class Guest:
    """A Python process in a sandbox. Calling it runs code there."""

    def __init__(self, backend="bwrap", python=(PYTHON, "-S"), **settings):
        self.sandbox = open_sandbox(spec_of(*python, "-c", _INTERPRETER, **settings), backend)
        self.restart()

    def restart(self):
        self.process = self.sandbox.start()

    def send(self, code):
        os.write(self.process.stdin, json.dumps(textwrap.dedent(code)).encode() + b"\n")

    def __call__(self, code):
        self.send(code)
        line = read(self.process.stdout, until=b"\n")
        assert line, read(self.process.stderr).decode()
        return json.loads(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sandbox.close()


def read(fd, until=None):
    data = b""
    while not (until and data.endswith(until)):
        assert select.select([fd], [], [], PATIENCE_SECONDS)[0], f"silent after {data!r}"
        if not (chunk := os.read(fd, 1 << 16)):
            break
        data += chunk
    return data


def run(*command, backend="bwrap", **settings):
    """The output and effects of a command that must succeed."""
    sandbox = open_sandbox(spec_of(*command, **settings), backend)
    try:
        process = sandbox.start()
        output = read(process.stdout).decode()
        assert process.exit_code(PATIENCE_SECONDS) == 0, read(process.stderr).decode()
        return output, sandbox.effects()
    finally:
        sandbox.close()
