import argparse
import os

from benchmarks.speed import growth, processes, scoring

PARTS = {
    "start": processes.start_up,
    "verify": processes.whole_verification,
    "scoring": scoring.against_structural,
    "growth": growth.tenfold,
    "audit": processes.audit_on_celery,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
print(f"Load average at the start: {os.getloadavg()[0]:.1f}\n")
print("| Work | Measured | Baseline | Ratio |\n|---|---|---|---|")
for part in parser.parse_args().parts or PARTS:
    for row in PARTS[part]():
        print(row, flush=True)
