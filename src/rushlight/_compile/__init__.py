"""`compile`: the program's Python runs as ever, and its primitives are recorded and then run fused."""
