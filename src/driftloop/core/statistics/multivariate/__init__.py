"""Statistics of several features at once."""
