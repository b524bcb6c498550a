"""Everything that needs labels: performance, what it should have been, and the evidence that the two differ."""
