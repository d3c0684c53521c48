"""From what the coverage hooks report to the share of a server's own code that ran."""
