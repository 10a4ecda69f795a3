"""One stage of training: epoch after epoch, with the next batches sampled while the devices work."""

import concurrent.futures
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import jax
import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.evidence import weights
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.training.batches import Layout
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.sampler import Sampler
from stranse_jax.training.state import State, as_model
from stranse_jax.training.update import Learner

Item = TypeVar("Item")


@dataclasses.dataclass(frozen=True)
class Stage:
    """Some epochs with one scorer and one set of settings.

    Attributes:
        hyper: Its `pull` is one number, which `run` divides among each relation's triples.
        seed: With the epoch's number, decides every random choice. No device has a part in it.
        schedule: The factor on the rates, from the number of epochs done.
        handover: Works out parameters that depend on those that the stage starts from.
    """

    name: str
    learner: Learner
    hyper: Hyper
    layout: Layout
    epochs: int
    seed: tuple[int, ...]
    reciprocal: bool = False
    schedule: Callable[[int], float] = lambda done: 1.0
    handover: Callable[[Params, Graph], Params] | None = None

    @property
    def scorer(self) -> Scorer:
        return self.learner.objective.scorer

    def fresh(self, graph: Graph) -> Params:
        seed = np.random.SeedSequence(self.seed).generate_state(1)[0]
        return _fresh(self.scorer, seed, len(graph.entities), len(graph.relations), self.reciprocal)

    def init(self, graph: Graph, start: Params | None = None) -> State:
        """Fresh parameters, but for those that `start` has under the same name and in the same shape."""
        params = self.fresh(graph)
        for kind, arrays in params.items():
            for name, given in (start or {}).get(kind, {}).items():
                if name in arrays and given.shape == arrays[name].shape:
                    arrays[name] = jax.numpy.array(given)
        return self.learner.init(self.handover(params, graph) if self.handover else params)

    def blank(self, graph: Graph) -> State:
        """The shapes of the state."""
        return jax.eval_shape(lambda: self.learner.init(self.fresh(graph)))

    def params(self, state: State) -> Params:
        """The model's parameters, on the host. They last only until the state's next update."""
        return as_model(jax.device_get(state.params), self.reciprocal)

    def sampler(self, graph: Graph) -> Sampler:
        objective, links = self.learner.objective, weights.LINKS in self.scorer.params["relation"]
        options = {"reciprocal": self.reciprocal, "links": links, "noise": self.hyper.dropout is not None}
        return Sampler(graph, self.layout, objective.corruption, objective.terms, **options)

    def run(
        self, graph: Graph, state: State, devices: Sequence[jax.Device], done: int = 0
    ) -> Iterator[tuple[int, State, float]]:
        """After each epoch past `done`: its number from 1, the state, and the mean loss of a triple.

        The next epoch overwrites a state's arrays, so copy what has to last.
        """
        sampler, update, hyper = self.sampler(graph), self.learner.compile(devices), self._hyper(graph)
        epochs = range(done + 1, self.epochs + 1)
        spans = _ahead(span for epoch in epochs for span in sampler.epoch([*self.seed, epoch]))
        for epoch in epochs:
            loss, slowed = 0.0, hyper.slowed(float(self.schedule(epoch - 1)))
            for _ in range(sampler.spans):
                state, losses = update(state, next(spans), slowed)
                loss += float(np.asarray(losses).sum(dtype=float)) / len(graph.train)
            if not math.isfinite(loss):
                raise UserError(
                    f"{self.name} diverged in epoch {epoch}: its loss is not finite; lower the rate"
                )
            yield epoch, state, loss

    def _hyper(self, graph: Graph) -> Hyper:
        if self.hyper.pull is None:
            return self.hyper
        counts = np.bincount(graph.train[:, RELATION], minlength=len(graph.relations))
        pull = (self.hyper.pull / np.maximum(counts, 1)).astype(np.float32)
        return self.hyper._replace(pull=np.tile(pull, 1 + self.reciprocal))


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made by another thread while the one before is in use."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


@functools.partial(jax.jit, static_argnums=(0, 2, 3, 4))
def _fresh(scorer: Scorer, seed: np.uint32, entities: int, relations: int, reciprocal: bool) -> Params:
    params = scorer.init(jax.random.key(seed), entities, (1 + reciprocal) * relations)
    return {**params, **as_model({"relation": params["relation"]}, reciprocal)}
