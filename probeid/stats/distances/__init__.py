"""How far apart two answers are. Only `kernel` needs numpy."""
