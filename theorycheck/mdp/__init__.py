"""Validated models, named families and loaders."""
