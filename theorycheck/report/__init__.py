"""Showing results: in a terminal, a web page, Markdown, LaTeX and pytest. It knows no particular claim."""
