"""Scores of predictions against true objects."""
