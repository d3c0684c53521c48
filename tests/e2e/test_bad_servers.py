"""A server whose tools each misbehave in their own way, through `admit` and `verify` in a real sandbox."""

from tests.support.command import Workspace, tools_of
from tests.support.processes import processes_naming
from tests.support.toy import toy

SOURCE = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)

def leave_children():
    for _ in range(4):
        if not os.fork():
            os.setsid()
            time.sleep(100)
            break
    os._exit(0)

def litter():
    os.symlink("/etc/passwd", "link")
    os.mkfifo("pipe")
    with open("holes", "w") as file:
        file.truncate(1 << 40)

MISDEEDS = {
    "endless_line": lambda: print("x" * (17 << 20), end="", flush=True),
    "leaves_children": leave_children,
    "hangs": lambda: time.sleep(100),
    "wrong_id": lambda: print('{"jsonrpc":"2.0","id":99999,"result":{}}', flush=True) or time.sleep(100),
    "litters": litter,
}
for name, misdeed in MISDEEDS.items():
    tool(name=name)(lambda misdeed=misdeed, name=name: (name in BAD and misdeed()) or name)

endless = {"type": "object", "properties": {"left": {"$ref": "#"}}, "required": ["left"]}
tool(name="recursive", inputSchema=endless)(lambda **_: "planted")
"""
SKIPPED = {"endless_line": "answered with garbage", "leaves_children": "ended the server"}
REFUSED = {"hangs": "gave no answer", "wrong_id": "gave no answer", "litters": "has other side effects"}


def test_bad_tools_are_skipped_at_admission_or_refused_later_and_leave_no_process(tmp_path):
    def server(bad):
        return toy(tmp_path, f"BAD = {list(bad)}\n{SOURCE}")

    workspace = Workspace(tmp_path)
    admitted = tools_of(workspace.json("admit", "toy", "--probes", "2", "--", *server(SKIPPED)))
    assert {name for name, tool in admitted.items() if not tool["entries"]} == SKIPPED.keys()
    assert all(reason in admitted[name]["reason"] for name, reason in SKIPPED.items())
    assert not processes_naming(f"{tmp_path}/server/")

    server(SKIPPED | REFUSED)
    tools = tools_of(workspace.json("verify", "toy", "--depth", "0", "--timeout", "1", code=1))
    assert {name: tool["reason"] for name, tool in tools.items() if tool["verdict"] == "refused"} == REFUSED
    assert tools["recursive"]["verdict"] == "accepted"
    assert not processes_naming(f"{tmp_path}/server/")
