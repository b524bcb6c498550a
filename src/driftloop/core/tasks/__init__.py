"""What differs between kinds of model: how outputs are read, and which metrics and losses they have."""
