"""Turns a claim into a result: search, simplification, certification and statistics."""
