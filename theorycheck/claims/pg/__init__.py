"""Policy optimisation with exact gradients: §6 of the tutorial."""
