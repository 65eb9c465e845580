"""Training: recipes, augmentation, losses and the Lightning module."""
