"""A runner's end: it joins, dials out, and serves its projects to the bridge."""
