"""The table of settings. To add one, give it a line here and read it in `stages.py`.

Flags, help, types, defaults, checks, sweeps and saved runs all follow from this table. It imports no JAX.
"""

import dataclasses
import importlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

from stranse_jax.config import auto_defaults as auto
from stranse_jax.config.auto_defaults import Choices

FREE_GROUPS = ("options", "extra")
"""Groups that take any names: a model's own arguments, and numbers for a loss or a penalty of one's own."""


@dataclasses.dataclass(frozen=True)
class Setting:
    """One setting of a run.

    Attributes:
        kind: Its type, and that of its flag.
        default: Its value, or the rule that chooses one where a config leaves it open. A rule reads the graph
            and the settings that this one physically depends on, and no others.
        among: The values that are allowed, or the dotted name of a mapping whose keys they are.
        positive: It must be above 0. Any other number must be 0 or more.
        function: A config file may set it to a function, whose arguments this shows.
        swept: Whether the default search of a sweep varies it, given all settings.
        before: Its value in a run that was saved before the setting existed, if that is not `default`.
    """

    kind: type
    default: Any
    help: str
    among: Collection[Any] | str | None = None
    positive: bool = False
    function: str = ""
    swept: Callable[[Mapping[str, Any]], Any] = lambda settings: False
    before: Any = None

    @property
    def is_open(self) -> bool:
        return callable(self.default)

    def allowed(self) -> Collection[Any] | None:
        if not isinstance(self.among, str):
            return self.among
        module, _, name = self.among.rpartition(".")
        return getattr(importlib.import_module(f"stranse_jax.{module}"), name)


def _usually(value: Any) -> Callable[[Choices], Any]:
    """Open, so that a named model or the run that is started from can have another value."""
    return lambda choices: value


def _always(settings: Mapping[str, Any]) -> bool:
    return True


def _weight(help: str) -> Setting:
    return Setting(float, _usually(0.0), help, swept=_always)


def _batch(prefix: str, stage: str) -> dict[str, Setting]:
    helps = {
        "tile_size": "Triples of one relation in a tile",
        "tiles": "Tiles in a batch, over all devices",
        "update_size": "Under the margin loss, how many of a tile's unlearnt triples make an update",
    }
    return {
        f"{prefix}.{name}": Setting(int, 0, f"{help}{stage}. 0 chooses it from the graph.")
        for name, help in helps.items()
    }


_OPTIMIZERS, _SAMPLINGS = "training.optimizers.OPTIMIZERS", "training.sampler.HEAD_RATES"

# fmt: off
SETTINGS: dict[str, Setting] = {
    # The data
    "seed": Setting(int, 0, "Decides the starting values, the order of the triples and the negatives."),
    "split_seed": Setting(int, 0, "Decides which facts of a single file are held out."),
    "valid_share": Setting(float, 0.1, "The share of a single file's facts that is held out for validation."),
    "test_share": Setting(float, 0.1, "The share of a single file's facts that is held out for the test."),
    "train_on_all": Setting(
        bool, False, "Train the final model on every fact, after a held-out pass that gives its verdict and "
        "its probabilities."),
    "undirected": Setting(str, "", "The relations whose facts have no direction, with commas between them."),
    "start_from": Setting(
        str, "", "Vectors to start from, by label: a run, a word2vec or GloVe file, or the authors' files."),
    "drop_old_facts": Setting(
        bool, False, "Let start_from go on where the data lacks over half of the earlier model's facts."),

    # The model
    "model": Setting(
        str, _usually("stranse"), "stranse, transe, complex or another named model. Left open: STransE, with "
        "rules and the reranker.", among="scorers.models.MODELS"),
    "scorer": Setting(object, None, "A model of your own.", function="dim, ..."),
    "dim": Setting(int, auto.dim, "k, the length of a vector.", positive=True),
    "norm": Setting(int, _usually(2), "1 or 2, the norm of a distance.", among=(1, 2)),
    "constrained": Setting(
        bool, _usually(True), "Keep vectors, and a bounded model's mapped entities, in the unit ball."),
    "constraint": Setting(object, "", "One more projection after each update.", function="name, row"),
    "reciprocal": Setting(
        bool, _usually(False), "Answer head queries with a second set of parameters for each relation."),

    # What the graph adds to it
    "rerank": Setting(
        bool, auto.rerank, "Count rules in the graph, and rerank the embedding's best answers with them.",
        before=False),
    "rerank_direct_links": Setting(
        bool, True, "Let the reranker see whether train links a candidate to the anchor directly."),
    "evidence.own": Setting(
        bool, auto.is_default_model, "Add a learnt bias per relation for the query's own entity."),
    "evidence.links": Setting(
        bool, auto.links, "Add learnt weights for the training links between an anchor and a candidate."),
    "evidence.nodes": Setting(
        bool, _usually(False), "Add a learnt bias for each relation and entity, on each side."),
    "evidence.paths": Setting(
        bool, auto.paths, "Add the training paths of up to two steps from head to tail."),
    "evidence.composed": Setting(
        bool, _usually(False), "Value a path by how near its translations add up to the relation's, as "
        "PTransE does."),
    "evidence.path_weight": Setting(float, 0.0, "The weight of paths. 0 chooses it on validation."),
    "evidence.rate": Setting(
        float, _usually(0.1), "The learning rate of the evidence's weights.", positive=True,
        swept=lambda s: s["evidence.own"] or s["evidence.links"] or s["evidence.nodes"]),

    # The loss
    "loss": Setting(
        str, _usually("softmax"), "margin, logistic, adversarial, softmax or full_softmax. It is summed over "
        "a batch.", among="training.losses.LOSSES", function="positive, negatives, mask, hyper"),
    "margin": Setting(float, auto.margin, "γ in the loss.", swept=_always),
    "temperature": Setting(
        float, 1.0, "α, by which the adversarial loss favours high-scoring negatives.",
        swept=lambda s: s["loss"] == "adversarial"),
    "scale": Setting(
        float, auto.scale, "Multiplies scores before the loss.", positive=True,
        swept=lambda s: s["loss"] != "margin"),  # There it only rescales the margin and the rate.
    "squared": Setting(
        bool, _usually(False), "The loss sees squared distances. The model still scores by the plain ones, "
        "which rank alike."),
    "bound_weight": Setting(
        float, 2.0, "The weight of the penalty that holds mapped entities in the unit ball."),
    "l2": _weight("The weight of the squares of a training triple's vectors."),
    "n3": _weight("The weight of the cubes of a training triple's vectors."),
    "pull": _weight("Pulls each matrix toward identity once an epoch, which tells most on rare relations."),
    "dropout": _weight("The share of coordinates that training zeroes in an anchor and in its query."),
    "penalty": Setting(
        object, "", "Added to each training triple's loss.", function="head, relation, tail, hyper"),
    "terms.relation_prediction": _weight("The weight of a softmax over a triple's relation and others."),
    "terms.relation_negatives": Setting(int, 8, "How many other relations that softmax has.", positive=True),
    "terms.path_margin": _weight("The weight of PTransE's loss on paths."),
    "terms.path_distance": _weight("α, the weight of RTransE's loss on paths."),
    "terms.distance": _weight("λ, the weight of a training triple's squared distance, as in RTransE."),

    # Negatives
    "negatives": Setting(int, auto.negatives, "Negatives drawn for each triple by itself."),
    "sampler": Setting(object, "", "Draws those negatives.", function="graph"),
    "own_negative": Setting(bool, _usually(True), "The query's own entity is a negative too."),
    "own_weight": Setting(
        float, _usually(1.0), "How many negatives the query's own entity counts for, in a softmax.",
        positive=True),
    "shared.uniform": Setting(int, auto.pool_size, "Negatives drawn once for a whole batch, uniformly."),
    "shared.frequent": Setting(
        int, _usually(0), "Negatives drawn once for a whole batch, by their number of training triples."),
    "shared.per_tile": Setting(
        bool, auto.pools_per_tile, "Draw those two for each tile, as large batches need.", before=False),
    "shared.tile": Setting(
        bool, auto.pools_negatives, "The true answers of a tile's other triples are negatives too."),
    "shared.mask": Setting(
        bool, _usually(False), "Leave a shared negative out where train has it as an answer."),
    "sampling": Setting(
        str, "even", "Which side is corrupted: bernoulli, or even for even odds.", among=_SAMPLINGS),

    # The optimiser
    "optimizer": Setting(
        str, _usually("row_adagrad"), "sgd, adagrad, row_adagrad, adadelta or adam.", among=_OPTIMIZERS,
        function="learning_rate"),
    "rate": Setting(float, auto.rate, "The learning rate.", positive=True, swept=_always),
    "matrix_rate": Setting(
        float, auto.matrix_rate, "The learning rate of matrices. 0 gives them that of vectors.",
        swept=_always),
    "relation_rate": Setting(
        float, auto.relation_rate, "The rate of the relations' vectors. 0 gives them that of entities.",
        before=0.0),
    "schedule": Setting(
        str, _usually("linear"), "How the rates fall: constant, linear or cosine.",
        among="training.optimizers.SCHEDULES"),
    "horizon": Setting(int, auto.horizon, "The epochs over which the rates fall."),
    "batch.platform": Setting(
        str, _usually("cpu"), "cpu, gpu or tpu: the one that batches are to suit. Left open, the one that "
        "the run begins on.", among=("cpu", "gpu", "tpu"), before="cpu"),
    **_batch("batch", ""),
    "bfloat16": Setting(
        bool, False, "In training, let products round their factors to bfloat16, as a GPU or TPU then does. "
        "Ranks stay exact."),

    # Stages, and when to stop
    "epochs": Setting(int, auto.epochs_for_batches, "Passes over the training triples in the last stage."),
    "cpu_epochs": Setting(
        int, auto.epochs, "What epochs and horizon are on a CPU, where they are left open. An accelerator's "
        "batches get half as many more.", before=0),
    "pretrain_epochs": Setting(
        int, auto.pretrain_epochs, "Epochs of each stage before the last: TransR for CTransR, and both parts "
        "of TATEC."),
    "keep": Setting(
        str, "best", "Which epoch is saved: the best by validation MRR, or the last.",
        among=("best", "last")),
    "validate_every": Setting(int, auto.validate_every, "Epochs between validations.", positive=True),
    "validate_on": Setting(int, auto.validate_on, "How many triples a validation ranks. 0 is all."),
    "patience": Setting(
        int, _usually(3), "Stop after this many validations without a better MRR. 0 never stops early."),
    "warm_start.epochs": Setting(
        int, auto.warm_start_epochs, "Epochs of TransE that come first, with the same dim, norm, loss and "
        "negatives."),
    "warm_start.optimizer": Setting(
        str, _usually("row_adagrad"), "The optimiser of the TransE stage.", among=_OPTIMIZERS),
    "warm_start.rate": Setting(
        float, auto.warm_start_rate, "The learning rate of the TransE stage.", positive=True,
        swept=lambda s: s["warm_start.epochs"]),
    "warm_start.sampling": Setting(
        str, "even", "Which side the TransE stage corrupts: bernoulli or even.", among=_SAMPLINGS),
    **_batch("warm_start.batch", ", in the TransE stage"),
}
# fmt: on


def blank_settings() -> dict[str, Any]:
    """Each setting's default, with None for those that are open."""
    return {name: None if setting.is_open else setting.default for name, setting in SETTINGS.items()}
