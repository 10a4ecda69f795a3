"""Comparing entities by their vectors."""

import numpy as np


def unit_vectors(table: np.ndarray) -> np.ndarray:
    """Each entity's parameters as one row of length 1, or of zeros."""
    vectors = table.reshape(len(table), -1).astype(np.float32)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors
