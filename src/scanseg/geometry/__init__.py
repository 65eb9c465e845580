"""Geometry on plain arrays: frames, sampling, normals, superpoints and tiles."""
