"""TuckER, tuned for FB15k-237."""

from ml_collections import ConfigDict

from stranse_jax.configs import paper


def get_config() -> ConfigDict:
    config = paper.get_config("tucker")
    config.update(dim=128, cpu_epochs=45, own_negative=True, patience=0)
    config.shared.uniform = 1024
    config.batch.update(tile_size=64, tiles=8)
    return config
