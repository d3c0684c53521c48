"""How far apart two answers are.

The default distance, a mismatch after masks, is in `probeid.noise`. MMD needs numpy, so it is imported
from `probeid.distances.kernel` by those who use it.
"""

from probeid.distances.paired import equality, paper_form, structural

__all__ = ["equality", "paper_form", "structural"]
