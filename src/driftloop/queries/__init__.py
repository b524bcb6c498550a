"""Typed read models over the store, for pages, reports and the command line."""
