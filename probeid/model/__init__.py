"""The values that every layer shares: calls, launches, listings, masks and reports."""
