"""The core and the command line. Other programs import only `api`, `ports` and `testing`."""
