"""What an adapter implements, and the frozen values that cross between it and the core."""
