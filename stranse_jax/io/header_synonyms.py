"""The words by which a header names the parts of a triple, and what a row says about its triple."""

import re

from stranse_jax.io.cells import Row

ROLES = ("head", "relation", "tail")
TRUE, NEGATED, CONFIDENCE, VERDICT = "true", "negated", "confidence", "verdict"

# For each role, tiers of words from the surest to the vaguest: beside a head, a "source" is a citation.
_TIERS = {
    "head": ("head subject subj h s lhs entity1 node1", "source src", "from start"),
    "relation": (
        "relation relationship predicate rel pred r p relationtype relationshiptype reltype",
        "edge edgetype property link linktype interaction interactiontype metaedge verb",
        "type label kind",
    ),
    "tail": ("tail object obj t o rhs entity2 node2", "target destination dst dest tgt", "to end"),
    TRUE: ("true truth istrue", "label"),
    NEGATED: (
        "negated negation isnegated not false isfalse isnegative",
        "negative refuted retracted deprecated obsolete deleted",
    ),
    CONFIDENCE: ("confidence conf probability prob certainty", "weight strength", "score"),
}
# The columns that Neo4j, its APOC library, ArangoDB and Neptune reserve. They win over any other word.
_RESERVED = {
    "head": re.compile(r".*:START_ID(\(.*\))?|_start|_from|~from"),
    "relation": re.compile(r".*:TYPE|_type|~label"),
    "tail": re.compile(r".*:END_ID(\(.*\))?|_end|_to|~to"),
}
RESERVED = -1
_NEO4J_TYPE = re.compile(r":(string|int|long|float|double|boolean|date)$", re.IGNORECASE)
_DECORATED = re.compile(r"(.+?)(?:entity|node)?(id|name|label|uri|iri|curie|)")
_BOOKKEEPING = re.compile(
    r"id|edgeid|rowid|uuid|key|index|row|unnamed\d+|year|date|time|timestamp|timeset|count"
)


def plain(cell: str) -> str:
    """A header's cell without case, spaces, punctuation and Neo4j's data type."""
    return re.sub(r"[\W_]+", "", _NEO4J_TYPE.sub("", cell).casefold())


def undecorated(cell: str) -> tuple[str, str]:
    """The word itself and its ending: `source` and `id` for `Source Node ID`."""
    match = _DECORATED.fullmatch(plain(cell))
    return (match[1], match[2]) if match else ("", "")


def vagueness(cell: str, role: str) -> float | None:
    """0 for a word that surely names `role`, more for a vaguer one, and None for any other word."""
    if role in _RESERVED and _RESERVED[role].fullmatch(cell):
        return RESERVED
    word, (bare, _) = plain(cell), undecorated(cell)
    for tier, words in enumerate(map(str.split, _TIERS[role])):
        if word in words:
            return tier
        if len(bare) > 1 and bare in words:
            return tier + 0.5
        if role == CONFIDENCE and set(re.split(r"[\W_]+", cell.casefold())) & set(words):
            return tier + 0.5
    return None


def role_of(cell: str) -> str | None:
    return next((role for role in _TIERS if vagueness(cell, role) is not None), None)


def candidates(header: Row) -> dict[str, dict[int, float]]:
    """For each of `ROLES` that a header names, the columns that may hold it and how vague their names are."""
    found: dict[str, dict[int, float]] = {}
    for role in ROLES:
        for position, cell in enumerate(header):
            if (vague := vagueness(cell, role)) is not None:
                found.setdefault(role, {})[position] = vague
    return found


def has_header_words(row: Row) -> bool:
    """Whether a row names two parts of a triple, or surely the relation, in words longer than a letter."""
    named = candidates([cell if len(cell) > 1 else "" for cell in row])
    return len(named) > 1 or 0 in named.get("relation", {}).values()


def is_bookkeeping(cell: str) -> bool:
    """Whether a column so named says something about a row, and so holds no part of its triple."""
    return (
        not cell or bool(_BOOKKEEPING.fullmatch(plain(cell))) or role_of(cell) in (TRUE, NEGATED, CONFIDENCE)
    )


def id_space(cell: str) -> str | None:
    """The group within which the ids of a Neo4j column are unique: `Bird` for `:START_ID(Bird)`."""
    match = re.search(r":(?:START_|END_)?ID\((.+)\)", cell)
    return match[1] if match else None
