"""The stages of a study, in order: plan, train, evaluate, collect."""
