"""What a compiled update holds and exchanges on each device, read from the program. Nothing is run."""

import math
import re

import jax

from stranse_jax.parallel.placement import Placement
from stranse_jax.training.batches import Batch
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.learner import Learner
from stranse_jax.training.state import State

_COLLECTIVE = r"= ([^=]*?) (?:all-gather|all-reduce|reduce-scatter|all-to-all|collective-permute)(?:-done)?\("


def compiled(learner: Learner, state: State, batches: Batch, hyper: Hyper, placement: Placement):
    """The loop over two batches, for a state of whole tables of which only the shapes count."""
    entities, devices = state.length("entity"), len(placement.devices)

    def shape(by_entity: bool, x: jax.Array) -> jax.ShapeDtypeStruct:
        split = by_entity and placement.sharded
        sizes = (devices, -(-entities // devices), *x.shape[1:]) if split else x.shape
        return jax.ShapeDtypeStruct(sizes, x.dtype, sharding=placement.sharding(split))

    update = learner.compile(placement.devices)
    fed = update.feed(jax.tree.map(lambda x: x[:2], batches), entities, state.length("relation"))
    state = jax.tree.map(shape, state.by_entity(), state).replace(sharded=entities * placement.sharded)
    return update.program(state).lower(state, fed, hyper).compile()


def exchanged(program) -> int:
    """The bytes that one device gets from the collectives of a step."""
    arrays = re.findall(r"[a-z](\d+)\[([\d,]*)\]", " ".join(re.findall(_COLLECTIVE, program.as_text())))
    return sum(int(bits) // 8 * math.prod(map(int, re.findall(r"\d+", sizes))) for bits, sizes in arrays)


def held(program) -> int:
    """The bytes on one device: arguments, results that do not replace one, and working space."""
    sizes = program.memory_analysis()
    results = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return sizes.argument_size_in_bytes + results + sizes.temp_size_in_bytes
