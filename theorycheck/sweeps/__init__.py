"""A learner on a hard family, over a grid of parameters and budgets, on any executor."""
