"""When to retrain, on which rows, and whether the result may go to production."""
