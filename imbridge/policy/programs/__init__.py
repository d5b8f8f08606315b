"""What programs do with their arguments. Most are rows in the two TOML files here."""
