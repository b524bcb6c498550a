"""Statistics of one column at a time. They need only profiles."""
