"""STransE in L1 under its constraints, with 16 negatives for each triple and nothing added."""

from ml_collections import ConfigDict

from stranse_jax.configs import default


def get_config() -> ConfigDict:
    """Another model in this recipe keeps its own evidence, loss terms and earlier stages."""
    config = default.get_config()
    config.update(model="stranse", dim=64, norm=1, constrained=True, reciprocal=False)
    config.update(loss="softmax", margin=2.0, scale=1.0, squared=False, l2=0.0, n3=0.0, pull=0.0, dropout=0.0)
    config.update(negatives=16, own_negative=False, own_weight=1.0)
    config.shared.update(uniform=0, frequent=0, tile=False, mask=False)
    config.update(optimizer="adagrad", rate=0.02, matrix_rate=0.0, schedule="constant")
    config.update(epochs=60, validate_every=5, validate_on=0, patience=0)
    config.warm_start.update(optimizer="sgd", rate=0.001)
    return config
