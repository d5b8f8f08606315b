"""One package an agent protocol, found through the `imbridge.agents` entry points."""
