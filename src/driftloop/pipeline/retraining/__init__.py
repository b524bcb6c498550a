"""From a retrain request to a promoted, rejected or rolled-back model. Start reading at `lifecycle`."""

from datetime import timedelta

# How long a challenger that has passed the gate waits for a person's answer. DAG parsing reads it, which is why it
# is not in a module that loads NumPy.
APPROVAL_TIMEOUT = timedelta(days=14)
