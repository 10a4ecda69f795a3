"""The figures of docs/scale.md, on generated graphs with hubs and 200 relations, at k 64.

python benchmarks/scale.py speed      time per triple at 50,000 entities and at --entities
python benchmarks/scale.py host       the sampler alone
python benchmarks/scale.py ranking    time to rank among all entities
python benchmarks/scale.py shards     memory and traffic for each device, from the compiled update
python benchmarks/scale.py whole --folder=DIR    peak memory of `stranse train` and `predict`, from a file
"""

import functools
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import graphs
import jax
import machine
import numpy as np
import traffic
from absl import app, flags

from stranse_jax.config import choices, stages
from stranse_jax.config.recipes import get_config
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import rank
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import distinct
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.parallel.placement import Placement
from stranse_jax.run import memory
from stranse_jax.training.prefetch import prefetch
from stranse_jax.training.stage import Progress, Stage

ENTITIES = flags.DEFINE_integer("entities", 5_000_000, "How many.")
TRIPLES = flags.DEFINE_integer("triples", 50_000_000, "How many.")
CONFIGS = flags.DEFINE_list("configs", ["default", "plain"], "The recipes to try.")
TILES = flags.DEFINE_integer("tiles", 0, "Tiles in a batch. 0 is the recipe's choice.")
DEVICES = flags.DEFINE_list("devices", ["1", "2", "4", "8"], "For shards: the numbers of devices.")
DISPATCHES = flags.DEFINE_integer("dispatches", 3, "How many are timed, after one that compiles.")
FOLDER = flags.DEFINE_string("folder", None, "For whole: where the graph's file and the runs go.")
RELATIONS, FEW_ENTITIES, SAMPLE, AT_ONCE = 200, 50_000, 10, 1_000_000


def graph_of(entities: int, triples: int) -> Graph:
    sizes = {"entity": entities, "relation": RELATIONS}
    words = [Vocabulary(kind, graphs.labels(kind, np.arange(size))) for kind, size in sizes.items()]
    train = distinct(np.concatenate(list(graphs.generate(graphs.Shape(entities, RELATIONS, triples)))))
    return Graph(*words, {"train": train, "valid": NO_TRIPLES, "test": NO_TRIPLES})


def stage_of(recipe: str, graph: Graph) -> Stage:
    config = get_config(recipe, {"dim": 64, "batch.tiles": TILES.value})
    return stages.plan(choices.resolve(config, graph), graph)[-1]


def speed() -> None:
    both = [graph_of(entities, TRIPLES.value) for entities in (FEW_ENTITIES, ENTITIES.value)]
    for recipe, graph in itertools.product(CONFIGS.value, both):
        stage = stage_of(recipe, graph)
        state = stage.init_on(Placement((jax.devices()[0],)), graph, lambda: None)
        steps = stage.advance(graph, state, jax.devices()[:1], Progress())
        ends = [
            (time.perf_counter(), dispatches)
            for *_, dispatches in itertools.islice(steps, DISPATCHES.value + 1)
        ]
        steps.close()
        each = np.median(np.diff([end for end, _ in ends])) * ends[0][1] / len(graph.train)
        print(f"{recipe}, {len(graph.entities):,} entities, {stage.layout}: {each * 1e6:.2f} µs a triple")


def host() -> None:
    graph = graph_of(ENTITIES.value, TRIPLES.value)
    for recipe in CONFIGS.value:
        began = time.perf_counter()
        sampler = stage_of(recipe, graph).sampler(graph)
        built = time.perf_counter()
        shuffle = sampler.shuffle([0])
        print(f"{recipe}: {built - began:.1f} s to index, {time.perf_counter() - built:.2f} s to shuffle")
        for threads in 1, 2:
            began, count = time.perf_counter(), 4 * DISPATCHES.value
            list(prefetch(functools.partial(sampler.dispatch, shuffle), range(count), threads))
            rate = count * len(graph.train) / sampler.dispatches / (time.perf_counter() - began)
            print(f"  {threads} threads: {rate / 1e6:.2f} M triples/s")


def ranking() -> None:
    graph = graph_of(ENTITIES.value, AT_ONCE)
    stage = stage_of(CONFIGS.value[0], graph)
    fitted = Fitted.of(stage.scorer, stage.fresh(graph), graph)
    known = [Answers(graph.train, side, len(graph.entities)) for side in Side]
    for count in 1, 64:
        rank(fitted, graph.train[:count], known, lambda *_: np.arange(1))  # compiles
        began = time.perf_counter()
        rank(fitted, graph.train[:count], known)
        print(f"{count} triples of one relation, both sides: {time.perf_counter() - began:.1f} s")


def shards() -> None:
    counts = list(map(int, DEVICES.value))
    jax.config.update("jax_num_cpu_devices", max(counts))
    both = [graph_of(entities, AT_ONCE) for entities in (FEW_ENTITIES, ENTITIES.value)]
    for recipe, graph in itertools.product(CONFIGS.value, both):
        stage = stage_of(recipe, graph)
        batches = next(stage.sampler(graph).epoch([0]))
        print(f"{recipe}, {len(graph.entities):,} entities, {stage.layout}")
        for count, sharded in [(counts[-1], False), *((count, count > 1) for count in counts)]:
            placement = Placement(tuple(jax.devices()[:count]), sharded)
            program = traffic.compiled(
                stage.learner, stage.abstract_state(graph), batches, stage.hyper, placement
            )
            print(
                f"  {count} {'shards' if sharded else 'whole'}: {traffic.held(program) / 2**20:,.1f} MiB "
                f"({memory.need([stage], graph, placement).device / 2**20:,.1f} estimated), "
                f"{traffic.exchanged(program):,} bytes exchanged"
            )


def whole() -> None:
    folder = Path(FOLDER.value)
    data = folder / f"graph-{ENTITIES.value}-{TRIPLES.value}.tsv"
    if not data.exists():
        folder.mkdir(parents=True, exist_ok=True)
        graphs.write(data, graphs.Shape(ENTITIES.value, RELATIONS, TRIPLES.value))
    settings = {"dim": 64, "epochs": 1, "validate_every": 1, "validate_on": SAMPLE}
    for recipe in CONFIGS.value:
        workdir = f"--workdir={folder / f'{data.stem}-{recipe}'}"
        given = [f"--config={recipe}", *(f"--config.{name}={x}" for name, x in settings.items())]
        measure("train", workdir, f"--data={data}", *given, f"--sample={SAMPLE}")
        measure("predict", workdir, "--head=entity_7", "--relation=relation_0", "--top=3")


def measure(*arguments: str) -> None:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "stranse_jax", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"stranse {arguments[0]} failed")
    seconds, peak = time.perf_counter() - began, usage.ru_maxrss / 2**20
    print(f"{' '.join(arguments)}: {seconds:.0f} s, {peak:.2f} GiB at the peak", flush=True)


def main(arguments: list[str]) -> None:
    parts = {part.__name__: part for part in (speed, host, ranking, shards, whole)}
    if len(arguments) != 2 or arguments[1] not in parts:
        raise app.UsageError(f"name one of {', '.join(parts)}")
    print(machine.describe(), flush=True)
    parts[arguments[1]]()


if __name__ == "__main__":
    app.run(main)
