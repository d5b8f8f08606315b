"""Tasks and cards for programs: the owner's scripts, and the holders of tokens."""
