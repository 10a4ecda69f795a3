"""The model that users hold."""

import os
from typing import Any

from stranse_jax.evaluation.metrics import Metrics
from stranse_jax.model import assessment, export, queries, scoring, storage
from stranse_jax.model.trained import Trained


class Model(Trained):
    """A trained model with its labels and known facts. A higher score means a more plausible triple."""

    predict = queries.predict
    predict_many = queries.predict_many
    neighbours = queries.neighbours
    score = scoring.score
    assess = assessment.assess
    export = export.export
    save = storage.save

    def evaluate(self, split: str = "test", **options: Any) -> Metrics:
        """The figures of `assess`, which takes the same arguments and also has each triple's ranks."""
        return self.assess(split, **options).metrics


def load(folder: str | os.PathLike[str], config: Any = None) -> Model:
    """Opens a saved model, or the model of a run folder.

    Args:
        config: For a scorer that is not built in: its function, or the config or config file that sets it.
    """
    if config is not None and not callable(config):
        from stranse_jax.config.recipes import get_config

        config = get_config(config).scorer
    return storage.load(Model, folder, config)
