"""The tables and charts of the production report."""
