"""The paper's experiments, on cached answers of the corpus servers. Run as `python -m benchmarks.paper`."""

from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "paper"
SEEDS = (0, 1, 2)
PROBES = 12  # For strict choice, as in the paper.
