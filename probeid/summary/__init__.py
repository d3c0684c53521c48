"""What a bank shows of each tool, and what it leaves unchecked."""
