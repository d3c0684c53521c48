"""The statistics: distances between answers, and the gates that turn them into a decision."""
