"""STransE at its best on FB15k."""

from ml_collections import ConfigDict

from stranse_jax.configs import stranse_fb15k_fast


def get_config() -> ConfigDict:
    config = stranse_fb15k_fast.get_config()
    config.update(dim=192, rate=0.35, cpu_epochs=36, validate_every=12)
    config.shared.uniform = 768
    config.batch.tile_size = 128
    return config
