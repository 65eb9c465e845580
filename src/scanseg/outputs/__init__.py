"""Saved results: the labelled scan, its record, and the extras."""
