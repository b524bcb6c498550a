"""Messages to people, through Apprise."""

import logging

# Apprise logs the addresses that it fails on, and those hold secrets.
logging.getLogger("apprise").setLevel(logging.CRITICAL)
