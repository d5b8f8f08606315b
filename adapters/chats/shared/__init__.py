"""What several chat adapters need."""
