"""Whether an entry installs and lists tools under the `mcp` SDK's client, in the sandbox with no network.

It is started as a person with no account would start it, and not by the census's code for that.
"""

import asyncio
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Literal

from mcp import ClientSession, StdioServerParameters, stdio_client
from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from probeid import limits
from probeid.errors import InstallError, UsageError
from probeid.model.launch import Launch, Target
from probeid.secrets.dummies import dummy_for, names_account
from probeid_orchestrator.census.sources.server_json import Input, Package
from probeid_workers.install import prepare

_SAID_CHARACTERS = 1500


class Baseline(Struct, frozen=True):
    """What the SDK's client made of one entry."""

    outcome: Literal["lists tools", "lists no tools", "does not start", "does not install"]
    tools: int = 0
    said: str = ""


def measure(name: str, package: Package) -> Baseline:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It logs each line of a server's banner.
    results = []
    for launch in _launches(package):
        target = Target(name, launch, "")
        try:
            target = replace(target, packages=prepare(target).packages)
        except (InstallError, UsageError) as error:
            return Baseline("does not install", said=str(error))
        results.append(asyncio.run(_list_tools(target)))
        if results[-1].tools:
            break
    return results[-1]


def _launches(package: Package) -> Iterator[Launch]:
    """With what the entry requires, and then with its optional credentials too."""
    runner = ["npx", "-y"] if package.registry_type == "npm" else ["uvx"]
    words = [*runner, f"{package.identifier}@{package.version}"]
    for argument in package.package_arguments:
        if argument.is_required or argument.value or argument.default:
            words += filter(None, (argument.name * (argument.type == "named"), _made_up(argument)))
    variables = package.environment_variables
    needed = {one.name: _made_up(one) for one in variables if one.is_required or one.value or one.default}
    optional = {one.name: _made_up(one) for one in variables if one.is_secret or names_account(one.name)}
    yield Launch(command=tuple(words), env=needed, untrusted=True)
    if optional.keys() - needed.keys():
        yield Launch(command=tuple(words), env=optional | needed, untrusted=True)


def _made_up(one: Input) -> str:
    label = one.name or one.value_hint
    if given := one.value or one.default or next(iter(one.choices), None):
        return str(given)
    if one.format == "filepath" or re.search("(?i)path|dir", label):
        return "/data"
    return {"number": "1", "boolean": "true"}.get(one.format) or dummy_for(label)


async def _list_tools(target: Target) -> Baseline:
    relay = ["-m", "benchmarks.registry.relay", encode(target).decode()]
    parameters = StdioServerParameters(command=sys.executable, args=relay, env=dict(os.environ))
    with tempfile.TemporaryFile("w+", errors="replace") as said:
        try:
            async with (
                asyncio.timeout(2 * limits.START_SECONDS),
                stdio_client(parameters, errlog=said) as streams,
                ClientSession(*streams) as session,
            ):
                await session.initialize()
                tools = len((await session.list_tools()).tools)
        except Exception as error:
            said.seek(0)
            return Baseline("does not start", said=f"{error!r}\n{said.read()}"[-_SAID_CHARACTERS:])
    return Baseline("lists tools" if tools else "lists no tools", tools)
