"""A seeded storm of faults against a working bridge, and what must hold in spite of it."""
