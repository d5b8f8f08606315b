"""An icon in the desktop's panel. It is a process of its own, on the control socket."""
