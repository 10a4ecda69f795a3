"""One stage of training: epoch after epoch, with the next one sampled while the devices work."""

import concurrent.futures
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import Graph
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.training.batches import Batch, Layout, Sampler
from stranse_jax.training.objective import Hyper
from stranse_jax.training.update import Learner, State


@dataclasses.dataclass(frozen=True)
class Stage:
    """Some epochs with one scorer and one set of settings.

    Attributes:
        seed: With the epoch's number, decides every random choice. No device has a part in it.
    """

    name: str
    learner: Learner
    hyper: Hyper
    layout: Layout
    sampling: str
    negatives: int
    epochs: int
    seed: tuple[int, ...]

    def init(self, graph: Graph, start: Params | None = None) -> State:
        """Fresh parameters, but for those that `start` has under the same name."""
        seed = np.random.SeedSequence(self.seed).generate_state(1)[0]
        params = _fresh(self.learner.scorer, seed, len(graph.entities), len(graph.relations))
        for kind, given in (start or {}).items():
            params[kind].update(
                {name: jax.numpy.array(x) for name, x in given.items() if name in params[kind]}
            )
        return self.learner.init(params)

    def run(
        self, graph: Graph, state: State, devices: Sequence[jax.Device], done: int = 0
    ) -> Iterator[tuple[int, State, float]]:
        """After each epoch past `done`: its number from 1, the state, and the mean loss of a triple.

        The next epoch overwrites a state's arrays, so copy what has to last.
        """
        sampler = Sampler(graph, self.layout, self.sampling, self.negatives)
        update = self.learner.compile(devices)

        def sample(epoch: int) -> Batch:
            return sampler.epoch(np.random.default_rng([*self.seed, epoch]))

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            coming = pool.submit(sample, done + 1)
            for epoch in range(done + 1, self.epochs + 1):
                batches = coming.result()
                if epoch < self.epochs:
                    coming = pool.submit(sample, epoch + 1)
                state, losses = update(state, batches, self.hyper)
                loss = float(np.asarray(losses).sum(dtype=float)) / len(graph.train)
                if not math.isfinite(loss):
                    raise UserError(
                        f"{self.name} diverged in epoch {epoch}: its loss is not finite; lower the rate"
                    )
                yield epoch, state, loss


@functools.partial(jax.jit, static_argnums=(0, 2, 3))
def _fresh(scorer: Scorer, seed: np.uint32, entities: int, relations: int) -> Params:
    return scorer.init(jax.random.key(seed), entities, relations)
