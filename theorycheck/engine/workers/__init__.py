"""Checking claims in other processes, so that a crash or a hang in compiled code costs one result."""
