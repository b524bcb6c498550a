"""Which values and columns are personal, and what stands in for them. Rows in memory keep their raw values."""
