"""The time of each feature through Python, the command and a page, on a small and a large input."""
