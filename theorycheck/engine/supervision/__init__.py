"""Stopping a call that takes too much time or memory, and saying where it was."""
