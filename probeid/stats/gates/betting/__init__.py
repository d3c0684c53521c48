"""The default gate, and the bets that it is made of."""
