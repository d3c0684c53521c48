"""`probeid compare` on mutants, planted updates, harmless edits and real releases."""
