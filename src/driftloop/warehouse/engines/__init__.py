"""One class for each kind of warehouse."""
