"""From estimates to a Result: kind, flags, peculiarity, notation and line indices."""
