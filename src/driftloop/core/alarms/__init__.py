"""From readings to alarms: limits learnt from quiet windows, under one false-alarm budget."""
