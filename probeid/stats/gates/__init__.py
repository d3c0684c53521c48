"""Gates turn a tool's drawn entries into a decision with a bounded chance of error. See docs/method.md."""
