"""Signs that a file without a known header was misread. Sure signs are errors, and weak ones warnings."""

import re

import numpy as np

from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.io.column_flag import ENDS, Places, columns_flag
from stranse_jax.io.facts import Facts
from stranse_jax.io.header_synonyms import ROLES, TRUE, candidates, has_header_words
from stranse_jax.io.options import ReadOptions, flag, question
from stranse_jax.io.qualifiers import MARKS
from stranse_jax.io.sample import are_dates, are_fractions, are_numbers, spread
from stranse_jax.progress import log

_ENOUGH_ROWS = 12
_SAMPLE_ROWS = 20_000


def check_header(facts: Facts, triples: np.ndarray, options: ReadOptions) -> None:
    """A first row that shares no label with any other row, where all others do, is an unknown header."""
    if facts.header is not None or not facts.places or options.header_line is not None or len(triples) < 3:
        return
    relations, is_edge_list = triples[:, RELATION], "relation" not in facts.places
    if not is_edge_list and (relations[1:] == relations[0]).any():
        return
    ends = triples[:, [HEAD, TAIL]]
    alone = (np.bincount(ends.ravel())[ends] == 1).all(axis=1)
    alone &= is_edge_list | (np.bincount(relations)[relations] == 1)
    first = [cell for role, cell in zip(ROLES, facts.row(0), strict=True) if role in facts.places]
    worded = has_header_words(first)
    if not alone[0] or (alone[1:].any() and not worded):
        return
    as_header = flag("header_line", facts.origin.records[0])
    are_words = len({cell.casefold() for cell in first if re.fullmatch(r"[^\W\d_][\w ]*", cell)}) == len(
        first
    )
    if are_words and not facts.settled and not candidates(first):
        as_header = flag("columns", ",".join(first))
    message = question(
        f"{first} shares no label with the other rows, so it looks like a header",
        (as_header, "if it is one"),
        (flag("header_line", 0), "if it is a fact"),
    )
    as_it_stands = (
        facts.settled and "head" in (options.columns or "head") and facts.width <= len(facts.places)
    )
    _raise_or_warn(facts, message, sure=not as_it_stands and (worded or len(triples) >= _ENOUGH_ROWS))


def check_columns(facts: Facts) -> None:
    """Without a header or a flag, the order of the columns must suit what they hold."""
    if facts.settled or "relation" not in facts.places or not len(facts.table):
        return
    head, middle, tail = (set(spread(facts.table[role], _SAMPLE_ROWS)) for role in ROLES)
    _check_weights(facts, head, middle, tail)
    _check_edge_ids(facts, head, middle, tail)
    _check_relations(facts, head, middle, tail)


def _check_weights(facts: Facts, head: set[str], middle: set[str], tail: set[str]) -> None:
    """A last column holds weights if they are fractions, or numbers or dates after two columns of ends."""
    if not (are_numbers(tail) or are_dates(tail)) or are_fractions(head):
        return
    if are_numbers(head):  # Ids of relations and of entities overlap, so only their numbers tell.
        middle_holds_entities = len(middle) >= max(len(head) / 2, 10) and 4 * len(tail & head) < len(tail)
        middle_holds_entities &= are_numbers(middle)
    else:
        middle_holds_entities = len(middle) >= max(len(tail), 4) or _overlaps(middle, head)
    if are_fractions(tail) or middle_holds_entities:
        edges = dict(zip(ENDS, (facts.places[role] for role in ROLES), strict=False))
        are_marks = tail <= set(MARKS)
        choices = [
            (columns_flag(facts.header, edges, only=are_marks), "if it does"),
            *[
                (
                    columns_flag(facts.header, edges | {TRUE: facts.places["tail"]}),
                    "if it marks true and false",
                )
            ]
            * are_marks,
            (_flag(facts, "head", "tail", "relation"), "if it holds relations"),
            (_flag(facts, *ROLES), "if it holds tails"),
        ]
        cause = f"in {facts.row(0)} and the rows after it, the last column may hold weights or times"
        _raise_or_warn(facts, question(cause, *choices), sure=True)


def _check_edge_ids(facts: Facts, head: set[str], middle: set[str], tail: set[str]) -> None:
    """A first column that never repeats itself names the edges, if the other two share their labels."""
    is_unique = len(head) == min(len(facts.table), _SAMPLE_ROWS) >= _ENOUGH_ROWS
    if is_unique and not are_numbers(middle) and _overlaps(middle, tail):
        edges = dict(zip(ENDS, (facts.places[role] for role in ROLES[1:]), strict=True))
        choices = (
            (columns_flag(facts.header, edges), "if it does"),
            (_flag(facts, *ROLES), "if it holds heads"),
        )
        cause = f"in {facts.row(0)} and the rows after it, the first column may hold the ids of edges"
        _raise_or_warn(facts, question(cause, *choices), sure=True)


def _overlaps(middle: set[str], entities: set[str]) -> bool:
    return len(middle & entities) >= max(2, len(middle) / 4)


def _check_relations(facts: Facts, head: set[str], middle: set[str], tail: set[str]) -> None:
    """Relations are few and are not entities, so a middle column that is otherwise holds entities."""
    for side, suspect, other, order, many in (
        ("tail", tail, head, ("head", "tail", "relation"), 20),
        # A few heads with dozens of properties each are an ordinary graph.
        ("head", head, tail, ("relation", "head", "tail"), 500),
    ):
        # Ids of relations and of entities overlap, and that says nothing.
        are_ids = are_numbers(suspect) and are_numbers(middle)
        if (suspect & (middle | other) and not are_ids) or len(suspect) >= len(middle):
            continue
        shared = not are_ids and _overlaps(middle, other)
        outnumbered = len(middle) >= max(many, 10 * len(suspect)) and len(other) > len(suspect)
        if shared or outnumbered or min(len(middle), len(other)) >= max(4, 2 * len(suspect)):
            sure = shared or outnumbered or (side == "tail" and len(facts.table) >= 2 * _ENOUGH_ROWS)
            choices = [(_flag(facts, *order), "if so"), (_flag(facts, *ROLES), "if not")]
            if side == "tail":
                edges = {"head": facts.places["head"], "tail": facts.places["relation"]}
                pairs = columns_flag(facts.header, edges), "if the last column is to be left out"
                choices.insert(0 if len(suspect) == 1 else 2, pairs)
            cause = (
                f"in {facts.row(0)} and the rows after it, the relation seems to stand in the {side}'s place"
            )
            _raise_or_warn(facts, question(cause, *choices), sure=sure)


def _flag(facts: Facts, *order: str) -> str:
    """The flag that gives the three columns which were read these roles, from the left."""
    places: Places = dict(zip(order, (facts.places[role] for role in ROLES), strict=True))
    return columns_flag(facts.header, places | ({TRUE: facts.places[TRUE]} if TRUE in facts.places else {}))


def _raise_or_warn(facts: Facts, message: str, *, sure: bool) -> None:
    doubt = facts.origin.error(0, message)
    if sure:
        raise doubt
    log.warning("%s", doubt)
