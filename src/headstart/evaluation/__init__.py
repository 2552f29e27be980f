"""Running a model on examples to get its predictions. No trainer is needed."""
