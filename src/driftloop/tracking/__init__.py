"""MLflow: a copy of the headline results, and the model registry."""
