"""Showing scans and results: a picture, and a page in the browser."""
