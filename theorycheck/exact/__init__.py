"""Rational and ball arithmetic (python-flint), and the replay of ordinary NumPy code in it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
