"""Takes values out of what is already stored: for the upgrade of an old store, and for `driftloop forget`."""
