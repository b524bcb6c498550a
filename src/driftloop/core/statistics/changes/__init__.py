"""What changed in a column between two of its profiles, in words. `compare` and incidents both use it."""
