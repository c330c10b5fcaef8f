"""Stopping a call that hangs, and surviving one that crashes: limits, watchers and worker processes."""
