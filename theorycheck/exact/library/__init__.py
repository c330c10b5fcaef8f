"""Exact counterparts of NumPy and SciPy calls. Each module lists its own in ``COUNTERPARTS``, by dotted name.

A result is the true value, or a ball around it. Floats supply only guesses, which are then checked, and the
choices that a library leaves open, such as an order or a sign. Any other form of a call raises.
"""
