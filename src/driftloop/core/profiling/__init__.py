"""From rows to a profile: a window's mergeable summary, whose size does not grow with the rows."""
