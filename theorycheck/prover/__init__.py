"""Proving a claim for every size: trace its code, instantiate facts at a few witnesses, and combine them."""
