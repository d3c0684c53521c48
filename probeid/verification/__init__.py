"""Decides what to ask a candidate next, and what its answers amount to. `trial.Trial` is the way in."""
