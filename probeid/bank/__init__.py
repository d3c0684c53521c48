"""The bank: what it holds, how it is stored, and how it is signed."""
