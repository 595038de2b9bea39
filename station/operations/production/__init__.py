"""Operating the running line, and reading how production stands."""
