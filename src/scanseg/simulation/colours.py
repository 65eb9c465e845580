"""Plausible colours of indoor materials, as (3,) values from 0 to 255."""

import numpy as np


def paint(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(170, 240) + rng.normal(0, 6 if rng.random() < 0.8 else 28, 3) + np.array([4, 0, -8])


def wood(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(55, 215) * np.array([1, rng.uniform(0.66, 0.84), rng.uniform(0.4, 0.62)])


def grey(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(20, 200) + rng.normal(0, 4, 3)


def fabric(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(30, 200) * (1 + rng.normal(0, rng.choice([0.06, 0.3]), 3))


def finish(rng: np.random.Generator) -> np.ndarray:
    """Of a hard piece of furniture."""
    return (wood, wood, paint, grey)[rng.integers(4)](rng)


def enamel(rng: np.random.Generator) -> np.ndarray:
    """Of a machine."""
    return paint(rng) if rng.random() < 0.6 else grey(rng)


def anything(rng: np.random.Generator) -> np.ndarray:
    return (wood, paint, grey, fabric, fabric)[rng.integers(5)](rng)


def glass(rng: np.random.Generator) -> np.ndarray:
    """With alpha: many panes return nothing, some are frosted or dirty."""
    return np.append(rng.uniform(40, 250) + rng.normal(0, 8, 3), rng.choice([0, 0, 40, 130, 210, 255]))
