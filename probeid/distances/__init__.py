"""How far apart two answers are. The default distance, a mismatch after masks, is in `probeid.noise`."""

from probeid.distances.paired import equality, paper_form, structural

__all__ = ["equality", "paper_form", "structural"]
