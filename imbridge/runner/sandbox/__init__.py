"""The bubblewrap sandbox: what it shows, what it guards, and what it lets out."""
