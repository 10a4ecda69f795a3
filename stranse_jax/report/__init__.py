"""One self-contained HTML page about a run. Python finds the figures, and the templates lay them out."""
