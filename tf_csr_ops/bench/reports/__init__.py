"""The benchmark's results as tables, JSON and a plot."""
