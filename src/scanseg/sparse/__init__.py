"""Voxel grids, and the one convolution that every layer uses."""
