"""Statistics of a model's predictions and of the labels."""
