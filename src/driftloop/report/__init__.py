"""Pages and reports as self-contained HTML: no scripts, and nothing loaded from elsewhere."""
