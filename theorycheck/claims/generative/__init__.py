"""Learning from a generative model: §3 of the tutorial, without its lower bounds."""
