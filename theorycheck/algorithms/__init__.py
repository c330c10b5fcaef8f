"""The public algorithms: each validates its input, then calls a kernel."""
