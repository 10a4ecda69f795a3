import gzip

import pytest

from stranse_jax.errors import UserError
from stranse_jax.graph.load import load_graph


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes under a name, gzipped if the name says so."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write


@pytest.fixture
def refusal():
    """The message with which a source is refused."""

    def refusal(source, read=load_graph, **options):
        with pytest.raises(UserError) as caught:
            read(source, **options)
        assert len(str(caught.value).splitlines()) == 1
        return str(caught.value)

    return refusal


@pytest.fixture
def labelled():
    """Ids as a set of triples of labels; all true triples unless some are given."""

    def labelled(graph, triples=None):
        entities, relations = graph.entities.labels.to_pylist(), graph.relations.labels.to_pylist()
        triples = graph.known() if triples is None else triples
        return {(entities[head], relations[relation], entities[tail]) for head, relation, tail in triples}

    return labelled
