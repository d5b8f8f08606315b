"""`push` and `pr`: one card that shows what would leave the machine, and then exactly that."""
