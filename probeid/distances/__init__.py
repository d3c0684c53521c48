"""How far apart two answers are.

The default distance is a mismatch after masks, which is in `probeid.noise`, and a shift in what the masks
let through, in `probeid.distances.shift`. MMD needs numpy, so its users import `probeid.distances.kernel`.
"""

from probeid.distances.paired import equality, paper_form, structural

__all__ = ["equality", "paper_form", "structural"]
