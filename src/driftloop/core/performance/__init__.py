"""Everything that needs labels: realised performance, its estimate, and the labels that arrive in each window."""
