"""Data validation: the Great Expectations suite that a baseline generates, the user's own, and checks of exact counts.

`runner`, `generated` and `custom` import Great Expectations, which takes seconds, so import them only when needed.
"""
