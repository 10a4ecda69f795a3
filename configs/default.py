"""A good model of any graph, in a time that suits its size. Its open settings are chosen from the graph."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

HELP = {
    "seed": "Decides the starting values, the order of the triples and the negatives.",
    "split_seed": "Decides which facts of a single file are held out.",
    "valid_share": "The share of a single file's facts that is held out for validation.",
    "test_share": "The share of a single file's facts that is held out for the test.",
    "drop_old_facts": "Let start_from go on where the data lacks over half of the earlier model's facts.",
    "model": "stranse, transe, complex or another named model. Left open: STransE with graph evidence.",
    "dim": "k, the length of a vector.",
    "norm": "1 or 2, the norm of a distance.",
    "constrained": "Keep vectors, and a bounded model's mapped entities, in the unit ball.",
    "reciprocal": "Answer head queries with a second set of parameters for each relation.",
    "evidence.own": "Add a learnt bias per relation for the query's own entity.",
    "evidence.links": "Add learnt weights for the training links between an anchor and a candidate.",
    "evidence.nodes": "Add a learnt bias for each relation and entity, on each side.",
    "evidence.paths": "Add the training paths of up to two steps from head to tail.",
    "evidence.composed": "Value a path by how near its translations add up to the relation's, as in PTransE.",
    "evidence.path_weight": "The weight of paths. 0 chooses it on validation.",
    "evidence.rate": "The learning rate of the evidence's weights.",
    "loss": "margin, logistic, adversarial, softmax or full_softmax. It is summed over a batch.",
    "margin": "γ in the loss.",
    "temperature": "α, by which the adversarial loss favours high-scoring negatives.",
    "scale": "Multiplies scores before the loss.",
    "squared": "The loss sees squared distances. The model still scores by the plain ones, which rank alike.",
    "bound_weight": "The weight of the penalty that holds mapped entities in the unit ball.",
    "l2": "The weight of the squares of a training triple's vectors.",
    "n3": "The weight of their cubes.",
    "pull": "Pulls each matrix toward identity once an epoch, which tells most on rare relations.",
    "dropout": "The share of coordinates that training zeroes in an anchor and in its query.",
    "terms.relation_prediction": "The weight of a softmax over a triple's relation and others.",
    "terms.relation_negatives": "How many others.",
    "terms.path_margin": "The weight of PTransE's loss on paths.",
    "terms.path_distance": "α, the weight of RTransE's loss on paths.",
    "terms.distance": "λ, the weight of a training triple's squared distance, as in RTransE.",
    "negatives": "False triples drawn for each true one.",
    "own_negative": "The query's own entity is a negative too.",
    "own_weight": "How many negatives it counts for, in a softmax.",
    "shared.uniform": "Negatives drawn once for a whole batch, uniformly.",
    "shared.frequent": "The same, by their number of training triples.",
    "shared.tile": "The true answers of a tile's other triples are negatives too.",
    "shared.mask": "Leave a shared negative out where train has it as an answer.",
    "sampling": "Which side is corrupted: bernoulli, or even for even odds.",
    "optimizer": "sgd, adagrad, row_adagrad, adadelta or adam.",
    "rate": "The learning rate.",
    "matrix_rate": "The rate for matrices. 0 gives them the same.",
    "schedule": "How the rates fall: constant, linear or cosine.",
    "horizon": "The epochs over which they fall. Left open: those that the run is first asked for.",
    "epochs": "Passes over the training triples in the last stage.",
    "pretrain_epochs": "Epochs of each stage before that: TransR for CTransR, and both parts of TATEC.",
    "keep": "Which epoch is saved: the best by validation MRR, or the last.",
    "validate_every": "Epochs between validations.",
    "validate_on": "How many validation triples those rank. 0 is all.",
    "patience": "Stop after this many validations without a better MRR. 0 never stops early.",
    "train_on_all": "Hold nothing out, for the final model once the settings are chosen.",
    "start_from": "Vectors to start from, by label: a run, a word2vec or GloVe file, or the authors' files.",
    "warm_start.epochs": "Epochs of TransE that come first, with the same dim, norm, loss and negatives.",
    "warm_start.optimizer": "The optimiser of that stage.",
    "warm_start.rate": "Its learning rate.",
    "warm_start.sampling": "Its sampling.",
    "batch.tile_size": "Triples of one relation in a tile. 0 chooses this and the next two from the graph.",
    "batch.tiles": "Tiles in a batch, over all devices.",
    "batch.update_size": "Under the margin loss, how many of a tile's unlearnt triples go on together.",
    "warm_start.batch.tile_size": "The same, for the TransE stage.",
    "warm_start.batch.tiles": "The same.",
    "warm_start.batch.update_size": "The same.",
}


def get_config() -> ConfigDict:
    """A setting that is None is open."""
    config = ConfigDict()
    config.seed = 0
    config.update(split_seed=0, valid_share=0.1, test_share=0.1, drop_old_facts=False)

    config.model = placeholder(str)
    config.scorer = placeholder(object)  # A function from options to a `Scorer`, in place of a named model.
    config.options = ConfigDict()  # The model's own arguments, beyond dim and norm.
    config.dim = placeholder(int)
    config.norm = placeholder(int)
    config.constrained = placeholder(bool)
    config.reciprocal = placeholder(bool)
    config.evidence = _open(own=bool, links=bool, nodes=bool, paths=bool, composed=bool, rate=float)
    config.evidence.path_weight = 0.0

    config.loss = "softmax"
    config.temperature = 1.0
    config.bound_weight = 2.0
    config.update(
        _open(margin=float, scale=float, squared=bool, l2=float, n3=float, pull=float, dropout=float)
    )
    config.terms = _open(relation_prediction=float, path_margin=float, path_distance=float, distance=float)
    config.terms.relation_negatives = 8

    config.update(_open(negatives=int, own_negative=bool, own_weight=float))
    config.shared = _open(uniform=int, frequent=int, tile=bool, mask=bool)
    config.sampling = "even"

    config.update(_open(optimizer=str, rate=float, matrix_rate=float, schedule=str, horizon=int))
    config.update(_open(epochs=int, pretrain_epochs=int, validate_every=int, validate_on=int, patience=int))
    config.keep = "best"
    config.train_on_all = False
    config.start_from = ""

    config.warm_start = _open(epochs=int, optimizer=str, rate=float)
    config.warm_start.sampling = "even"
    for stage in config, config.warm_start:
        stage.batch = ConfigDict({"tile_size": 0, "tiles": 0, "update_size": 0})
    return config


def _open(**kinds: type) -> ConfigDict:
    return ConfigDict({name: placeholder(kind) for name, kind in kinds.items()})
