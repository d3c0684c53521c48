"""The files that a `uvx` line names. A worker has none of them, so the launch takes in what they say."""

import re

from probeid.errors import UsageError
from probeid.launchers import PythonRequest, parse
from probeid.launchers.packages import FILE_OPTIONS
from probeid_orchestrator.launch.local_projects.command import LocalCommand
from probeid_orchestrator.text_files import read_text


def take_in(command: LocalCommand) -> None:
    request = parse(command.words)
    if not isinstance(request, PythonRequest) or not request.files:
        return
    command.read_env_files(command.path(file) for flag, file in request.files if flag == "--env-file")
    end = len(command.words) - len(request.arguments)
    words, rest = [], list(command.words[:end])
    while rest:
        flag, equals, file = (word := rest.pop(0)).partition("=")
        if flag not in FILE_OPTIONS:
            words.append(word)
            continue
        file = file if equals else rest.pop(0)
        if inline := FILE_OPTIONS[flag]:
            words += [f"{inline}={one}" for one in requirements_in(command, file)]
    command.words = (*words, *request.arguments)


def requirements_in(command: LocalCommand, name: str) -> list[str]:
    if "://" in name:
        raise UsageError("A list of requirements is not fetched from a URL: download it, and name the file.")
    file = command.path(name)
    text = re.sub(r"(?m)(^|\s)#.*|--hash[= ]\S+", "", read_text(file).replace("\\\n", " "))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if option := next((re.split(r"[\s=]", line)[0] for line in lines if line.startswith("-")), None):
        raise UsageError(f"{file} holds the option {option}: move it to the launch, and list only packages.")
    command.note(f"The packages in {file} are now named in the launch.")
    return lines
