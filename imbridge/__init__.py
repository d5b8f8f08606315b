"""The core and the command line. Only `imbridge.ports` is for import by other programs."""
