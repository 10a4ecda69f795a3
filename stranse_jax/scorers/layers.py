"""Layers for scorers that are small neural networks. Each works on one triple's vector."""

import jax
import jax.numpy as jnp
from jax import Array


def dropout(x: Array, share: float, key: Array | None) -> Array:
    """Zeroes each entry with probability `share`, and scales up the rest (Srivastava et al., 2014).

    Without a key, which is evaluation mode, it changes nothing.

    >>> dropout(jnp.ones(2), 0.5, None).tolist()
    [1.0, 1.0]
    """
    if key is None or not share:
        return x
    return jnp.where(jax.random.bernoulli(key, 1 - share, x.shape), x / (1 - share), 0.0)


def split_key(key: Array | None, count: int) -> list[Array | None]:
    """`count` independent keys in training, and as many Nones in evaluation."""
    return [None] * count if key is None else list(jax.random.split(key, count))


def layer_norm(x: Array) -> Array:
    """`(x − mean) / deviation` over all entries (Ba et al., 2016).

    It stands in for batch normalisation, whose statistics a batch of few relations would skew.
    """
    centred = x - jnp.mean(x)
    return centred * jax.lax.rsqrt(jnp.mean(centred**2) + 1e-5)


def convolve(image: Array, filters: Array) -> Array:
    """[height, width, channels]: an image under [3, 3, channels] filters, with zeros around its edge."""
    (height, width), padded = image.shape, jnp.pad(image, 1)
    patches = jnp.stack([padded[i : i + height, j : j + width] for i in range(3) for j in range(3)], axis=-1)
    return patches @ filters.reshape(9, -1)
