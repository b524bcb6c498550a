"""From alarms to incidents: what changed, since when, and what to do about it."""
