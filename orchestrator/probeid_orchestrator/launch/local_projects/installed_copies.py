"""`npx` and `uvx` run a copy that is already installed, where there is one, and not the registry's."""

from probeid.launchers import NpmRequest, PythonRequest, parse
from probeid_orchestrator.launch.local_projects import npm_copies
from probeid_orchestrator.launch.local_projects.command import LocalCommand


def prefer(command: LocalCommand) -> None:
    request = parse(command.words)
    if isinstance(request, NpmRequest):
        found = npm_copies.find(command, request)
        if found and request.node_options:
            command.env["NODE_OPTIONS"] = request.node_options
    elif isinstance(request, PythonRequest) and request.takes_installed_tool:
        from probeid_orchestrator.launch.local_projects import uv_tools  # Its imports are slow.

        found = uv_tools.find(command, request)
    else:
        return
    if found:
        program, folder = found
        command.paths.add_code(folder)
        command.note(f"{command.program} would run an installed copy, so that is what is started: {program}.")
        command.words = (str(program), *request.arguments)
