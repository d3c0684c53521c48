"""One-token changes to real servers, each with calls that are known to expose it."""

from benchmarks.corpus import BRANCHY, SERVERS
from benchmarks.mutants.copies import mutated
from benchmarks.mutants.records import Mutant, mutants_of

__all__ = ["MUTATED", "Mutant", "mutants_of", "mutated"]

MUTATED = SERVERS | BRANCHY
