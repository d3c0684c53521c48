import shlex

import pytest

from probeid.errors import UsageError
from probeid.launchers import parse


@pytest.mark.parametrize(
    "line",
    [
        "npx -y @scope/server@1.2 --port 1",
        "/usr/bin/npx --yes --quiet @scope/server@1.2 --port 1",
        "npm exec --yes -- @scope/server@1.2 --port 1",
        "npm exec @scope/server@1.2 -- --port 1",
        "pnpm dlx @scope/server@1.2 --port 1",
        "bunx @scope/server@1.2 --port 1",
        "cmd /c npx.cmd -y @scope/server@1.2 --port 1",
        "cmd /c 'npx -y @scope/server@1.2 --port 1'",
    ],
)
def test_npm_runners(line):
    request = parse(shlex.split(line))
    assert (request.packages, request.arguments) == ((("@scope/server", "1.2"),), ("--port", "1"))


@pytest.mark.parametrize(
    ("line", "requirements", "program"),
    [
        ("uvx My_Server@latest", ["my-server"], "My_Server"),
        ("uvx server@1.2", ["server==1.2"], "server"),
        ("uv tool run 'server[a,b]>=1'", ["server[a,b]>=1"], "server"),
        ("uvx --from=server --with 'a>=1,<2,b[x,y]' run", ["server", "a>=1,<2", "b[x,y]"], "run"),
        ("pipx run --spec server==1 run", ["server==1"], "run"),
    ],
)
def test_python_runners(line, requirements, program):
    request = parse(shlex.split(line))
    assert ([str(one) for one in request.requirements], request.program) == (requirements, program)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("npx -y", "names nothing to run"),
        ("npx -c 'echo x'", "option -c is not supported"),
        ("npx github:owner/repo", "not a package in a registry"),
        ("npx ./folder", "not a package in a registry"),
        ("uvx --from git+ssh://git@example.invalid/x run", "no SSH keys"),
        ("uvx --from git+file:///x run", "not a package in a registry"),
        ("docker mcp gateway run", "a gateway to other servers.*docker run -i mcp/NAME"),
        ("uvx --from", "needs a value"),
        ("docker exec -i box server", "Only `docker run IMAGE`"),
        ("docker run -i", "names no image"),
        ("docker run --privileged image", "would break the sandbox's isolation"),
        ("docker run -v /run/docker.sock:/run/docker.sock image", "would break the sandbox's isolation"),
    ],
)
def test_what_cannot_be_run_is_refused(line, cause):
    with pytest.raises(UsageError, match=cause):
        parse(shlex.split(line))
