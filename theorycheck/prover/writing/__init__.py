"""A proof as a reader sees it: named witnesses, and numbered chains of inequalities with reasons."""
