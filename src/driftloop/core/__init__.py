"""Arrays in, values out: nothing here reads or writes."""
