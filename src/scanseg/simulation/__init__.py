"""Labelled scans of generated rooms: furniture, layouts and scanners."""
