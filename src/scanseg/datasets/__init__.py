"""Labelled scans on disk: one file a data set, and the prepared form that they all convert to."""
