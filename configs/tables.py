"""Written tables:MODEL. One model of the paper's Table 3, in the one regime that all of them share."""

from ml_collections import ConfigDict

from stranse_jax.configs import paper


def get_config(model: str) -> ConfigDict:
    """The model keeps its own stages, terms and evidence, and nothing else."""
    config = paper.get_config(model)
    config.update(constrained=True, reciprocal=False, loss="softmax", scale=20.0, l2=0.0, n3=0.0, dropout=0.0)
    config.update(negatives=0, own_negative=False, optimizer="row_adagrad")
    config.shared.update(uniform=64, frequent=0, tile=True)
    return config
