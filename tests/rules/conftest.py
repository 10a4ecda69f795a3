import numpy as np
import pyarrow as pa
import pytest

from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import distinct
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.rules import fitting
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.reranked import Reranked
from stranse_jax.scorers import models

ENTITIES, RELATIONS, DIM = 400, 3, 4
SCORER = models.transe(dim=DIM)


def _graph(triples, held=200):
    """Splits the triples at random. The last entity is in none of train."""
    triples = np.random.default_rng(0).permutation(distinct(np.array(triples, np.int32)))
    test = np.vstack([triples[:held], [[0, 0, ENTITIES - 1]]]).astype(np.int32)
    splits = {"train": triples[2 * held :], "valid": triples[held : 2 * held], "test": test}
    entities = Vocabulary("entity", pa.array([f"e{number:03}" for number in range(ENTITIES)]))
    relations = Vocabulary("relation", pa.array(["knows", "likes", "meets"]))
    return Graph(entities, relations, {name: distinct(each) for name, each in splits.items()})


def _untrained(graph):
    """An embedding that knows nothing, so that whatever the reranker gets right comes from the rules."""
    rng = np.random.default_rng(1)
    entity, translation = (rng.normal(size=(rows, DIM)).astype(np.float32) for rows in (ENTITIES, RELATIONS))
    return Fitted.of(SCORER, {"entity": {"entity": entity}, "relation": {"translation": translation}}, graph)


@pytest.fixture(scope="session")
def untrained():
    return _untrained


@pytest.fixture(scope="session")
def lawful():
    """X meets Y exactly if X knows some A who likes Y."""
    rng = np.random.default_rng(0)
    knows, likes = rng.integers(ENTITIES - 1, size=(2, 600, 2)).tolist()
    meets = [(x, 2, y) for x, a in knows for b, y in likes if a == b]
    return _graph([(x, 0, y) for x, y in knows] + [(x, 1, y) for x, y in likes] + meets)


@pytest.fixture(scope="session")
def lawless():
    return _graph(np.random.default_rng(0).integers([ENTITIES - 1, RELATIONS, ENTITIES - 1], size=(2400, 3)))


@pytest.fixture(scope="session")
def reranked(lawful):
    reranker = fitting.fit(_untrained(lawful), lawful, _untrained)
    return Reranked(_untrained(lawful), reranker, RuleBook.of(lawful, reranker))
