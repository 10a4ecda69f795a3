"""STransE with settings that suit most graphs. It keeps the epoch that does best on validation."""

from ml_collections import ConfigDict

HELP = {
    "seed": "Decides the split of a single file, the starting values, the order and the negatives.",
    "model": "stranse or transe.",
    "dim": "k, the length of a vector.",
    "norm": "1 or 2, the norm of the distance.",
    "loss": "margin, logistic or softmax. It is summed over a batch, so the rate holds per triple.",
    "margin": "γ in the loss.",
    "bound_weight": "The weight of the penalty that holds mapped entities in the unit ball.",
    "negatives": "False triples for each true one.",
    "sampling": "Which side is corrupted: bernoulli, or even for even odds.",
    "optimizer": "sgd, adagrad, adadelta or adam.",
    "rate": "The learning rate.",
    "epochs": "Passes over the training triples in the last stage.",
    "keep": "Which epoch is saved: the best by validation MRR, or the last.",
    "validate_every": "Epochs between validations.",
    "train_on_all": "Hold nothing out, for the final model once the settings are chosen.",
    "start_from": "Vectors to start from, by label: a run, a word2vec or GloVe file, or the authors' files.",
    "warm_start.epochs": "Epochs of TransE that come first, with the same dim, norm, loss and negatives.",
    "warm_start.optimizer": "The optimiser of that stage.",
    "warm_start.rate": "Its learning rate.",
    "warm_start.sampling": "Its sampling.",
    "batch.tile_size": "Triples of one relation in a tile. 0 chooses this and the next two from the graph.",
    "batch.tiles": "Tiles in a batch, over all devices.",
    "batch.update_size": "Under the margin loss, how many of a tile's unlearnt triples go into one update.",
    "warm_start.batch.tile_size": "The same, for the TransE stage.",
    "warm_start.batch.tiles": "The same.",
    "warm_start.batch.update_size": "The same.",
}


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0

    config.model = "stranse"
    config.dim = 64
    config.norm = 1

    config.loss = "softmax"
    config.margin = 2.0
    config.bound_weight = 2.0
    config.negatives = 16
    config.sampling = "even"

    config.optimizer = "adagrad"
    config.rate = 0.02
    config.epochs = 60

    config.keep = "best"
    config.validate_every = 5
    config.train_on_all = False
    config.start_from = ""

    config.warm_start = ConfigDict({"epochs": 0, "optimizer": "sgd", "rate": 0.001, "sampling": "even"})
    for stage in config, config.warm_start:
        stage.batch = ConfigDict({"tile_size": 0, "tiles": 0, "update_size": 0})
    return config
