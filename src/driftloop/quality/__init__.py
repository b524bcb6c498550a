"""Validation with Great Expectations. Importing it takes seconds, so only runs with new windows do."""
