"""What every layer shares: values, paths, ids and errors."""
