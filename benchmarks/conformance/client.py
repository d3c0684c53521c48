"""The suite's client scenarios: `python -m benchmarks.conformance.client`. Needs Node 22.

Each runs once in every protocol generation that it belongs to, and passes if no check fails or warns.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.conformance import suite
from benchmarks.proxied import save

_CLIENT = f"{sys.executable} -m benchmarks.conformance.scenario_client"
_MACHINE_GRANT = "an optional extension for signing in with no user; give such a token with --token-from"
_DPOP = "an optional extension for tokens bound to a key, which the Python SDK lacks"
_SKILLS = "an optional extension for loading skills into a model, and ProbeID has no model"
NOT_APPLICABLE = {
    "http-invalid-tool-headers": "it forbids calls to tools that must be checked, as older clients call them",
    "auth/client-credentials-basic": _MACHINE_GRANT,
    "auth/client-credentials-jwt": _MACHINE_GRANT,
    "auth/enterprise-managed-authorization": _MACHINE_GRANT,
    "auth/wif-jwt-bearer": _MACHINE_GRANT,
    "auth/dpop": _DPOP,
    "auth/dpop-nonce": _DPOP,
    "sep-2640-client-no-prefetch": _SKILLS,
    "sep-2640-client-verify-digest": _SKILLS,
    "sep-2640-client-verify-size": _SKILLS,
    "sep-2640-client-verify-frontmatter": _SKILLS,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the suite's records here")
    parser.add_argument("--scenario", action="append", help="run this one, even if it does not apply")
    options = parser.parse_args()
    scenarios = suite.client_scenarios()
    if unknown := set(options.scenario or ()) - scenarios.keys():
        parser.error(f"the suite has no scenario {min(unknown)}")
    faults: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.scenario or scenarios:
            if name in NOT_APPLICABLE and not options.scenario:
                print(f"{name}: does not apply: {NOT_APPLICABLE[name]}")
                continue
            faults[name] = [
                f"{revision} {fault}"
                for revision in scenarios[name]
                for fault in suite.run_client(_CLIENT, name, revision, options.folder or Path(scratch))
            ]
            print(f"{name}: {'; '.join(faults[name]) or 'passes'}", flush=True)
    passed = sum(not found for found in faults.values())
    print(f"{passed} of the {len(faults)} scenarios that were run pass. The suite has {len(scenarios)}.")
    save("client_conformance", {"faults": faults, "not_applicable": NOT_APPLICABLE})
    sys.exit(passed < len(faults))


if __name__ == "__main__":
    main()
