"""Online learning: §4 of the tutorial, and the lecture on UCB-VI."""
