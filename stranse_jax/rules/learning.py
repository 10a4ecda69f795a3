"""Training the reranker's network on examples."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from stranse_jax.parallel import compiling
from stranse_jax.rules.examples import Examples
from stranse_jax.rules.network import Network

_BATCH = 64
_STEPS_PER_CALL = 16
_EPOCHS = 6
_RATE = 4e-3
_DECAY = 0.05
_RELATION_DROPOUT = 0.1
_ODDS_WEIGHT = 0.3
_OPTIMIZER = optax.chain(
    optax.clip_by_global_norm(1.0), optax.scale_by_adam(), optax.add_decayed_weights(_DECAY)
)


def loss(logits: Array, batch: Examples) -> Array:
    """Ranks each held-out fact above its list's false candidates, and makes logits compare across queries.

    The first part is a softmax over a fact and its rivals. It leaves the level of a list's logits open, and
    the second sets that: a logistic loss over all possible queries, most of which have nothing missing.
    """
    true, false = batch.weights * batch.true, batch.weights * ~batch.true
    rivals = jax.nn.logsumexp(logits + jnp.log(false + 1e-20), axis=1, keepdims=True)
    ranking = (true * jax.nn.softplus(rivals - logits)).sum(axis=1)
    odds = (true * jax.nn.softplus(-logits) + false * jax.nn.softplus(logits)).sum(axis=1)
    return jnp.mean(ranking + _ODDS_WEIGHT * batch.represents * odds)


def learn(network: Network, examples: Examples, centre: np.ndarray, spread: np.ndarray) -> Any:
    """The network's parameters. The same examples always give the same."""
    rng, count = np.random.default_rng(0), len(examples.true)
    per_call = _STEPS_PER_CALL * _BATCH
    calls = -(-_EPOCHS * count // per_call)
    order = np.concatenate([rng.permutation(count) for _ in range(-(-calls * per_call // count))])
    done = np.arange(calls * _STEPS_PER_CALL, dtype=np.float32) / (calls * _STEPS_PER_CALL)
    rates = _RATE * np.minimum(done * 20 + 0.05, 1 - done)
    state = _start(network, len(centre))
    for call, rate in enumerate(rates.reshape(calls, -1)):
        rows = order[call * per_call : (call + 1) * per_call].reshape(_STEPS_PER_CALL, _BATCH)
        batches = Examples(*(column[rows] for column in examples))
        batches.relations[rng.random(rows.shape) < _RELATION_DROPOUT] = 0
        state = _steps(network, jax.block_until_ready(state), batches, rate, centre, spread)
    return jax.tree.map(np.asarray, state[0])


@functools.partial(compiling.jit, static_argnums=(0, 1))
def _start(network: Network, columns: int) -> tuple[Any, Any]:
    blank = jnp.zeros((1, 1, columns)), jnp.zeros((1, columns)), jnp.zeros(1, int)
    params = network.init(jax.random.key(0, impl="rbg"), *blank)["params"]
    return params, _OPTIMIZER.init(params)


@functools.partial(compiling.jit, static_argnums=0, donate_argnums=1)
def _steps(
    network: Network, state: tuple[Any, Any], batches: Examples, rates: Array, centre: Array, spread: Array
) -> tuple[Any, Any]:
    def objective(params: Any, batch: Examples) -> Array:
        features, context = (
            (x.astype(jnp.float32) - centre) / spread for x in (batch.features, batch.context)
        )
        logits: Any = network.apply({"params": params}, features, context, batch.relations)
        return loss(logits, batch)

    def step(state: tuple[Any, Any], given: tuple[Examples, Array]) -> tuple[tuple[Any, Any], None]:
        (params, moments), (batch, rate) = state, given
        updates, moments = _OPTIMIZER.update(jax.grad(objective)(params, batch), moments, params)
        return (jax.tree.map(lambda x, update: x - rate * update, params, updates), moments), None

    return jax.lax.scan(step, state, (batches, rates))[0]
