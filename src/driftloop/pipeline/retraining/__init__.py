"""From a retrain request to a promoted, rejected or rolled-back model."""
