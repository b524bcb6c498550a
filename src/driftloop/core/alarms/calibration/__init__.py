"""Learns each series' control limits from windows in which nothing was wrong."""
