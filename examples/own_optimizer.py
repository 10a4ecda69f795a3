"""An optax optimiser of your own: RMSProp on clipped gradients. `config.optimizer = optax.lion` works too.

stranse train --config=examples/own_optimizer.py --data=examples/cities.csv --workdir=runs/rmsprop
"""

import optax

import stranse_jax


def clipped_rmsprop(learning_rate):
    return optax.chain(optax.clip(1.0), optax.rmsprop(learning_rate))


def get_config():
    config = stranse_jax.get_config("paper:stranse")
    config.optimizer = clipped_rmsprop
    return config
