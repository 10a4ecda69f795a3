"""The reranker's network: from a candidate's features to the logit that it is a missing fact."""

import flax.linen as nn
from jax import Array

WIDTH = 64


class Network(nn.Module):
    """Two layers over each candidate, tuned by the query: by its relation and by its list's best features.

    It takes standardised features. Candidates do not see one another, so it can learn from part of a list.

    Attributes:
        relations: The rows of its table of relations.
    """

    relations: int

    @nn.compact
    def __call__(self, features: Array, context: Array, relation: Array) -> Array:
        """[queries, candidates], from [queries, candidates, features], [queries, features] and [queries]."""
        columns = features.shape[-1]
        own = nn.Embed(self.relations, WIDTH, embedding_init=nn.initializers.zeros, name="relation")(relation)
        query = nn.silu(nn.Dense(WIDTH, name="context")(context) + own)
        tuning = nn.Dense(2 * WIDTH + columns + 1, kernel_init=nn.initializers.zeros, name="tuning")(query)[
            :, None
        ]
        shift, gain, linear = tuning[..., :WIDTH], tuning[..., WIDTH : 2 * WIDTH], tuning[..., 2 * WIDTH : -1]
        hidden = nn.relu(nn.Dense(WIDTH, name="first")(features) + shift)
        hidden = nn.relu(nn.Dense(WIDTH, name="second")(hidden))
        weights = self.param("last", nn.initializers.normal(0.05), (WIDTH,))
        return (hidden * (weights + gain * 0.1)).sum(-1) + (features * linear * 0.1).sum(-1) + tuning[..., -1]
