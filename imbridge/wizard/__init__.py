"""The steps of `imbridge init`."""
