"""One stage of training: epoch after epoch, with the next batches sampled while the devices work."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from stranse_jax.errors import Diverged
from stranse_jax.evidence import weights
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.parallel.placement import Placement, host_device
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.training.batches import Batch, Layout
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.layout import cpu_devices
from stranse_jax.training.learner import Learner, Update
from stranse_jax.training.prefetch import prefetch, spare_cores
from stranse_jax.training.sampler import Sampler, Shuffle
from stranse_jax.training.state import State


class Progress(NamedTuple):
    """How far a stage has come.

    Attributes:
        epoch: The epochs that are closed.
        dispatch: The dispatches of the next that are done, which may be all.
        loss: What those add to the mean loss of a triple or, at dispatch 0, that of the epoch just closed.
    """

    epoch: int = 0
    dispatch: int = 0
    loss: float = 0.0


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
    handover: Callable[[Params, np.ndarray, bool], Params] | None = None

    @property
    def scorer(self) -> Scorer:
        return self.learner.objective.scorer

    def cpu_devices(self, graph: Graph) -> int:
        """How many to train with, if JAX has several."""
        relations = len(graph.relations) * (1 + self.reciprocal)
        values = len(graph.entities) * self.scorer.width("entity") + relations * self.scorer.width("relation")
        return cpu_devices(self.layout, self.scorer, self.learner.objective.corruption, values)

    def fresh(self, graph: Graph) -> Params:
        seed = np.random.SeedSequence(self.seed).generate_state(1)[0]
        return _fresh(self.scorer, seed, len(graph.entities), len(graph.relations) * (1 + self.reciprocal))

    def init(self, graph: Graph, start: Params | None = None) -> State:
        """Fresh parameters, but for those that `start` has under the same name and in the same shape."""
        params = self.fresh(graph)
        for kind, arrays in params.items():
            for name, given in (start or {}).get(kind, {}).items():
                if name in arrays and given.shape == arrays[name].shape:
                    arrays[name] = jax.numpy.array(given)
        return self.learner.init(
            self.handover(params, graph.train, self.reciprocal) if self.handover else params
        )

    def init_on(self, placement: Placement, graph: Graph, start: Callable[[], Params | None]) -> State:
        """The same on some devices. Tables that are to be sharded are made on the host."""
        with jax.default_device(host_device() if placement.sharded else placement.local[0]):
            # Without the wait, their working space would be held while the sampler builds its indices.
            return jax.block_until_ready(self.init(graph, start()).placed(placement))

    def abstract_state(self, graph: Graph) -> State:
        """The shapes of the state."""
        return jax.eval_shape(lambda: self.learner.init(self.fresh(graph)))

    def sampler(self, graph: Graph) -> Sampler:
        objective, links = self.learner.objective, weights.LINKS in self.scorer.params["relation"]
        noise = self.hyper.dropout is not None or self.scorer.is_random
        options = {"reciprocal": self.reciprocal, "links": links, "noise": noise}
        return Sampler(graph, self.layout, objective.corruption, objective.terms, **options)

    def run(
        self, graph: Graph, state: State, devices: Sequence[jax.Device], done: int = 0
    ) -> Iterator[tuple[int, State, float]]:
        """After each epoch past `done`: its number from 1, the state, and the mean loss of a triple.

        The next epoch overwrites a state's arrays, so copy what has to last.
        """
        for now, progress, _ in self.advance(graph, state, devices, Progress(done)):
            if not progress.dispatch:
                yield progress.epoch, now, progress.loss

    def advance(
        self, graph: Graph, state: State, devices: Sequence[jax.Device], start: Progress
    ) -> Generator[tuple[State, Progress, int], None, None]:
        """The same after each dispatch, and again when that closes an epoch. A run can go on from any.

        The last item is the number of dispatches in an epoch.
        """
        sampler, update, hyper = self.sampler(graph), self.learner.compile(devices), self._hyper(graph)
        lengths = state.length("entity"), state.length("relation")
        with contextlib.closing(self._dispatches(sampler, update, lengths, start)) as dispatches:
            _, done, loss = start if start.dispatch else Progress()
            for epoch in range(start.epoch, self.epochs):
                slowed = hyper.slowed(float(self.schedule(epoch)))
                for dispatch in range(done, sampler.dispatches):
                    state, losses = update.dispatch(state, next(dispatches), slowed)
                    loss += float(np.asarray(losses).sum(dtype=float)) / len(graph.train)
                    if not math.isfinite(loss):
                        cause = "its loss is not finite; lower the rate"
                        raise Diverged(f"{self.name} diverged in epoch {epoch + 1}: {cause}")
                    yield state, Progress(epoch, dispatch + 1, loss), sampler.dispatches
                yield state, Progress(epoch + 1, 0, loss), sampler.dispatches
                done, loss = 0, 0.0

    def _dispatches(
        self, sampler: Sampler, update: Update, lengths: tuple[int, int], start: Progress
    ) -> Generator[Batch, None, None]:
        """The dispatches from `start` on. Other threads shuffle, sample and send them meanwhile."""

        def wanted() -> Iterator[tuple[Shuffle, int]]:
            seeds = ([*self.seed, epoch + 1] for epoch in range(start.epoch, self.epochs))
            shufflers = max(spare_cores() // sampler.dispatches // 2, 1)
            for later, shuffle in enumerate(prefetch(sampler.shuffle, seeds, shufflers)):
                yield from (
                    (shuffle, dispatch)
                    for dispatch in range(0 if later else start.dispatch, sampler.dispatches)
                )

        def fed(which: tuple[Shuffle, int]) -> Batch:
            return update.feed(sampler.dispatch(*which), *lengths)

        yield from prefetch(fed, wanted(), spare_cores())

    def _hyper(self, graph: Graph) -> Hyper:
        if self.hyper.pull is None:
            return self.hyper
        counts = np.bincount(graph.train[:, RELATION], minlength=len(graph.relations))
        pull = (self.hyper.pull / np.maximum(counts, 1)).astype(np.float32)
        return self.hyper._replace(pull=np.tile(pull, 1 + self.reciprocal))


@functools.partial(jax.jit, static_argnums=(0, 2, 3))
def _fresh(scorer: Scorer, seed: np.uint32, entities: int, relations: int) -> Params:
    return scorer.init(jax.random.key(seed), entities, relations)
