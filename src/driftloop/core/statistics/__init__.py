"""The statistics that `core.checks` registers, one to a module."""
