"""The checks of a window's columns. `registry.CHECKS` lists them in order."""
