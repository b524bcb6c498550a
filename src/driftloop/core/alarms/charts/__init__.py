"""Textbook control charts. Time runs down the first axis, so one call charts any number of series."""
