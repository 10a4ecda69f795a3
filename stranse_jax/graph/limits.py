"""The largest graph that is taken. Within these limits an id fits 32 bits, and any key made of ids 64."""

from stranse_jax.errors import UserError

MOST = {"entities": 2_000_000_000, "relations": 10_000_000, "triples": 4_000_000_000}
LABEL_BYTES = 100_000
"""The longest label, in UTF-8."""


def check(what: str, count: int) -> None:
    """Refuses too many "entities", "relations" or "triples"."""
    if count > MOST[what]:
        raise UserError(f"the graph has {count:,} {what}, and the limit is {MOST[what]:,}")
