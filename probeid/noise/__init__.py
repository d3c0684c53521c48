"""What varies in an honest server's answers, and how to compare everything else."""
