"""Makes up calls, learns from their answers, and chooses those worth keeping."""
