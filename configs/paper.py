"""Written paper:MODEL. One model of the paper's Table 3, or ComplEx or RotatE, in a shared regime."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config(model: str) -> ConfigDict:
    config = default.get_config()
    config.update(model=model, dim=64, norm=2, constrained=True, reciprocal=False)
    config.update(margin=0.0, scale=10.0, negatives=0, own_negative=True)
    config.shared.update(uniform=64, tile=True)
    config.update(optimizer="row_adagrad", rate=0.05, matrix_rate=0.02, schedule="constant", epochs=40)
    config.warm_start.update(optimizer="row_adagrad", rate=0.05)
    return config
