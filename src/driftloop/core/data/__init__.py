"""The plain data that every other part of the core shares: columns, windows, series and result rows."""
