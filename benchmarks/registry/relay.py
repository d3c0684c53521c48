"""Joins its own stdin and stdout to a server in the sandbox: `relay.py TARGET`, with a `Target` as JSON."""

import os
import select
import sys

from msgspec.json import decode

from probeid.model.launch import Target
from probeid_sandbox import open_sandbox
from probeid_sandbox.interface import Spec
from probeid_workers.hosts.sandboxed import LIMITS
from probeid_workers.install import prepare


def main() -> None:
    prepared = prepare(decode(sys.argv[1], type=Target))
    shown = {"mounts": prepared.mounts, "binds": prepared.binds}
    sandbox = open_sandbox(Spec(prepared.command, LIMITS, prepared.env, untrusted=True, **shown), None)
    try:
        server = sandbox.start()
        leads_to = {0: server.stdin, server.stdout: 1, server.stderr: 2}
        while True:
            for source in select.select(list(leads_to), [], [])[0]:
                if chunk := os.read(source, 1 << 16):
                    os.write(leads_to[source], chunk)
                elif source == server.stderr:
                    del leads_to[source]
                elif source == 0 or server.stderr not in leads_to:  # A server's last words are passed on.
                    return
    finally:
        sandbox.close()


if __name__ == "__main__":
    main()
