"""Compiles the update and the ranker for an H100, on a machine without one, and counts what they would do.

    pip install --no-deps jax-cuda13-pjrt jax-cuda13-plugin "nvidia-cuda-nvcc==13.0.*" "nvidia-nvvm==13.0.*"
    python -m benchmarks.h100

The first two must have JAX's version. It cannot show a kernel's time, autotuning, or contention on hubs.
"""

import importlib.util
import os
import re

import jax
import numpy as np
from absl import app, flags, logging
from jax.experimental import topologies

import stranse_jax
from benchmarks import traffic
from benchmarks.speed.timing import head, number, row
from stranse_jax.config import choices, stages
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.wide import Wide
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.parallel import platforms
from stranse_jax.parallel.placement import Placement
from stranse_jax.run import memory
from stranse_jax.training.batches import TILE_AXES, Batch, shard_batches
from stranse_jax.training.stage import Stage

RUNS = flags.DEFINE_list(
    "runs",
    "fb15k-237:default,fb15k-237:stranse_fb15k237_fast,fb15k:default,fb15k:stranse_fb15k_fast,fb15k:stranse_fb15k",
    "DATA:RECIPE, separated by commas.",
)
_BYTES = 85_049_802_752
_CARD = f"""
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version {{ major: 13 }}
dnn_version_info {{ major: 9 minor: 12 }}
gpu_device_info {{
  cuda_compute_capability {{ major: 9 }}
  driver_version: "13.0.0" runtime_version: "13.0.0" compile_time_toolkit_version: "13.0.0"
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: {_BYTES} memory_bandwidth: 3352320000000 l2_cache_size: {50 << 20}
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: {48 << 10} shared_memory_per_block_optin: {227 << 10}
  shared_memory_per_core: {228 << 10}
  block_dim_limit_x: {2**31 - 1} block_dim_limit_y: 65535 block_dim_limit_z: 65535
}}"""


def cards(count: int) -> tuple[jax.Device, ...]:
    """Devices that can be compiled for, and run nothing."""
    return tuple(
        topologies.get_topology_desc("h100", "cuda", target_config=_CARD, topology=f"1x1x{count}").devices
    )


def kernels(program) -> int:
    """The kernels and library calls of a program, with the body of a loop counted once."""
    bodies = re.split(r"\n(?=\S)", text := program.as_text())
    fused = set(re.findall(r"fusion\(.*calls=(%[\w.-]+)", text))
    run = (body for body in bodies if body.split(" ")[0] not in fused)
    return sum(len(re.findall(r" (?:fusion|custom-call|sort|copy)\(", body)) for body in run)


def update(stage: Stage, graph: Graph, count: int):
    """The compiled update on that many cards, and the share of an epoch's slots that is padding."""
    placement, state, sampler = Placement(cards(count)), stage.abstract_state(graph), stage.sampler(graph)
    batches = sampler.dispatch(sampler.shuffle([0]), 0)
    shards = shard_batches(batches, count, state.length("entity"), state.length("relation"))

    def like(tree, is_split: bool = False):
        sharding = placement.sharding(is_split)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(np.shape(x), jax.numpy.result_type(x), sharding=sharding), tree
        )

    fed = Batch._make(like(field, axis is not None) for axis, field in zip(TILE_AXES, shards, strict=True))
    program = (
        stage.learner.compile(placement.devices).program(state).lower(like(state), fed, like(stage.hyper))
    )
    tiles = -(-stage.layout.tiles // count) * count
    slots = sampler.dispatches * sampler.steps_per_dispatch * tiles * stage.layout.tile_size
    return program.compile(), 1 - len(graph.train) / slots


def ranker(stage: Stage, graph: Graph) -> tuple[int, int, int]:
    """For the test set: kernels, dispatches, and the bytes of working space."""
    fitted = Fitted(stage.scorer, stage.abstract_state(graph).params, len(graph.relations))
    known = [Answers(graph.known(), side, len(graph.entities)) for side in Side]
    wide = Wide(fitted, graph.splits["test"], known, None, cards(1)[0], platforms.ranker_bytes(_BYTES))
    programs, blocks = [wide.program(side) for side in Side], -(-len(graph.entities) // wide.shape.block)
    calls = [programs[task.side] for task in wide.tasks] * (blocks + (blocks > 1))
    return sum(map(kernels, calls)), len(calls), max(x.memory_analysis().temp_size_in_bytes for x in programs)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    toolkit = importlib.util.find_spec("nvidia.cu13").submodule_search_locations[0]
    os.environ["XLA_FLAGS"] = f"--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir={toolkit}"
    jax.config.update("jax_platforms", "cpu")
    columns = "triples an update", "kernels for 1,000 triples", "8 cards: padding; kB for a triple"
    head("data, recipe", *columns, "ranking test: kernels; dispatches", "peak memory; estimate, MB")
    for run in RUNS.value:
        data, recipe = run.split(":", 1)
        graph = stranse_jax.load_graph(data)
        config = choices.resolve(stranse_jax.get_config(recipe, {"batch.platform": "gpu"}), graph)
        stage = stages.plan(config, graph)[-1]
        (one, _), (eight, padding) = (update(stage, graph, count) for count in (1, 8))
        size, (launched, dispatches, space) = (
            stage.layout.tiles * stage.layout.tile_size,
            ranker(stage, graph),
        )
        # While it validates, a run holds its state, the finished parameters and the best so far.
        state = stage.abstract_state(graph)
        held = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves([state, state.params, state.params]))
        peak = max(traffic.held(one), held + space)
        estimate = memory.need([stage], graph, Placement(cards(1)), _BYTES).device
        row(
            f"{data}, `{recipe}`",
            f"{size:,}",
            number(1000 * kernels(one) / size),
            f"{padding:.0%}; {number(traffic.exchanged(eight) / size / 1000)}",
            f"{launched:,}; {dispatches}",
            f"{number(peak / 1e6)}; {number(estimate / 1e6)}",
        )


if __name__ == "__main__":
    app.run(main)
