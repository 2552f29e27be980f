"""Examples, the tasks they belong to, and the metrics that judge a prediction."""
