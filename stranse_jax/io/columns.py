"""Which columns of a table hold the head, the relation and the tail, where the user has not said."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, to_numpy
from stranse_jax.io.cells import Cells, Row
from stranse_jax.io.column_flag import ENDS, Places, triple_choice
from stranse_jax.io.column_guess import guess_places
from stranse_jax.io.dialect import ONE_COLUMN
from stranse_jax.io.header_synonyms import ROLES, TRUE, candidates, is_bookkeeping, plain, undecorated
from stranse_jax.io.options import flag, question
from stranse_jax.io.qualifiers import MARKS
from stranse_jax.io.sample import Sample

_VAGUEST = 2
"""The tier of `type` and `label`, which name the relation only for want of another word."""
_FEW_RELATIONS = 5
_RECORD_KINDS = {"directed", "undirected", "mixed", "mutual", "node", "edge", "relationship"}
"""What the column `type` holds in the exports of Gephi and Neo4j."""


def is_triples_header(row: Row) -> bool:
    """Whether a row names all three parts, or the two ends of an edge list in words that are no labels."""
    named = candidates(row)
    if len(named) == 3 or set(named) != set(ENDS):
        return len(named) == 3
    ends = [row[place] for found in named.values() for place in found]
    others = [cell for cell in row if cell not in ends]
    return all(len(end) > 1 and not end[-1].isdigit() for end in ends) and all(map(is_bookkeeping, others))


def is_queries_header(row: Row) -> bool:
    named = len(candidates(row))
    return named == 3 or (named == 2 and "?" not in row and max(map(len, row)) > 1)


def names_both_ends(header: Row | None) -> bool:
    return set(ENDS) <= set(candidates(header or ()))


def find_places(cells: Cells) -> Places:
    """The columns of `ROLES`; an edge list has no relation. An ambiguous table is a question to the user."""
    sample = Sample(cells)
    if cells.header and names_both_ends(cells.header):
        found = by_header(cells, cells.header, sample)
        _check_provenance(cells, cells.header, sample, found)
        _check_relation(cells, cells.header, sample, found)
        return found
    return _by_order(cells, sample)


def by_header(cells: Cells, header: Row, sample: Sample) -> Places:
    """The surest names win, and a head and a tail that are named alike win over others."""
    named = candidates(header)
    relations = {
        place: vague
        for place, vague in named.pop("relation", {}).items()
        if vague < _VAGUEST or not _holds_no_relations(cells.columns[place], sample.distinct(place))
    }
    named |= {"relation": relations} if relations else {}

    def doubt(choice: Places) -> tuple[bool, bool, float, bool]:
        vague = {role: named[role][place] for role, place in choice.items()}
        head, tail = (undecorated(header[choice[end]]) if end in choice else ("", "") for end in ENDS)
        # In KGX, `predicate` is the standard word for an edge, and `relation` that of its source.
        is_kgx = (
            head[0] == "subject" and "relation" in choice and plain(header[choice["relation"]]) == "predicate"
        )
        unlike = int(vague.get("head", 0)) != int(vague.get("tail", 0))
        return unlike, head[1] != tail[1], sum(vague.values()), not is_kgx

    choices = [dict(zip(named, places, strict=True)) for places in itertools.product(*named.values())]
    least = min(map(doubt, choices))
    best = [choice for choice in choices if doubt(choice) == least]
    if len(best) > 1:
        best.sort(key=lambda choice: sum(map(sample.count, choice.values())), reverse=True)
        raise _ask(cells, "the header has two columns for one part of a triple", *best[:3])
    return best[0]


def _holds_no_relations(column: pa.ChunkedArray, sampled: set[str]) -> bool:
    return (
        {cell.casefold() for cell in sampled} <= _RECORD_KINDS
        if sampled
        else bool(is_one_of(column, "").all())
    )


def _spare_labels(sample: Sample, found: Places) -> list[int]:
    """The unused columns that hold several labels, other than names of what a used column holds."""
    header = sample.header or ()
    ends = tuple(undecorated(header[found[end]])[0] for end in ENDS)
    return [
        place
        for place in range(len(sample.columns))
        if place not in found.values()
        and sample.may_hold_labels(place)
        and not plain(header[place]).startswith(tuple(end for end in ends if len(end) > 1))
        and not {cell.casefold() for cell in sample.distinct(place)} <= {*_RECORD_KINDS, *MARKS}
    ]


def _check_provenance(cells: Cells, header: Row, sample: Sample, found: Places) -> None:
    """`source` may say where a fact was found, and `start` when it began. Another column is then the head."""
    head, heads = found["head"], candidates(header)["head"]
    if heads[head] < 1:
        return
    spare, tails = _spare_labels(sample, found), sample.distinct(found["tail"])
    second = min(place for role, place in found.items() if role != "head")
    is_apart = not sample.distinct(head) & tails
    for place in spare[::-1]:
        more = sample.count(place) > sample.count(head)
        if (
            heads.get(place, np.inf) < 1
            or (place < second < head and sample.count(place) > 1)
            or (is_apart and more and (place < second or sample.distinct(place) & tails))
            or (
                is_apart
                and head < place < second
                and plain(header[head]) == "source"
                and sample.count(place) > 1
            )
            or (is_apart and plain(header[place]) in ("entity", "node", "item"))
        ):
            other = found | {"head": place}
            if heads[head] >= _VAGUEST:  # `end` goes with `start`
                other["tail"] = next((later for later in spare if later > place), found["tail"])
            choices = (other, found) if is_apart else (found, other)
            raise _ask(cells, f"the head may be {cells.name(place)} or {cells.name(head)}", *choices)


def _check_relation(cells: Cells, header: Row, sample: Sample, found: Places) -> None:
    """Without a clear word for the relation, any other column of few labels may hold it."""
    place = found.get("relation")
    if place is not None and candidates(header)["relation"][place] < _VAGUEST:
        return
    ends = {end: found[end] for end in ENDS}
    if place is not None and plain(header[place]) == "label" and sample.distinct(place) <= set(MARKS):
        cause = f"{cells.name(place)} may mark edges as true or false, or hold relations"
        raise _ask(cells, cause, ends | {TRUE: place}, found)
    spare = sorted(
        _spare_labels(sample, found), key=lambda other: (sample.is_number(other), sample.count(other) < 2)
    )
    if place is not None:
        several = [other for other in spare if sample.count(other) > 1 and not sample.is_number(other)]
        spare = several if sample.count(place) == 1 and len(cells) > 1 else []
    if spare:
        choices = [ends | {"relation": spare[0]}, found]
        if sample.is_number(spare[0]) or (sample.is_unique(spare[0]) and len(cells) > 3):
            choices.reverse()
        raise _ask(cells, f"{cells.name(spare[0])} may hold the relations", *choices)


def _by_order(cells: Cells, sample: Sample) -> Places:
    """Head, relation and tail, and perhaps a mark or a weight; or the two ends of an edge."""
    places = list(range(len(cells.columns)))
    for place in places[::-1]:
        if len(places) > 3 and not sample.count(place) and is_one_of(cells.columns[place], "").all():
            places.remove(place)
    if len(places) < 2:
        cause = f"a fact needs a head and a tail; found {cells.row(0)}"
        if " " in cells.row(0)[places[0]] and cells.origin.form == ONE_COLUMN:
            cause = question(cause, (flag("delimiter", "space"), "if spaces separate them"))
        raise cells.origin.error(0, cause)
    if len(places) > 2 and _counts_rows(cells.columns[places[0]]):
        places = _past_counter(cells, sample, places)
    found = dict(zip(ENDS if len(places) == 2 else ROLES, places, strict=False))
    if len(places) > 3 + (len(places) == 4 and _qualifies(cells, sample, places)):
        raise _ask(cells, f"{len(places)} columns and no known header", guess_places(sample))
    named = candidates(cells.header or ())
    if not cells.ordered or any(found.get(role) not in named[role] for role in named):
        cause = f"the header {list(cells.header or ())} does not name every part of a triple"
        raise _ask(cells, cause, guess_places(sample), found)
    return found


def _qualifies(cells: Cells, sample: Sample, places: list[int]) -> bool:
    """Whether the last of four columns holds marks, or weights after a column that looks like relations."""
    head, relation, tail, last = places
    if cells.row(0)[last].casefold() in MARKS and not sample.is_fraction(last):
        return True
    return sample.is_fraction(last) and sample.count(relation) <= min(sample.count(head), sample.count(tail))


def _past_counter(cells: Cells, sample: Sample, places: list[int]) -> list[int]:
    """A first column that counts the rows is skipped, unless it may hold heads that happen to be in order."""
    if len(places) > 4:
        return places[1:]
    second, third = sample.count(places[1]), sample.count(places[2])
    as_heads, edges = dict(zip(ROLES, places, strict=False)), dict(zip(ENDS, places[1:], strict=False))
    if len(places) == 3:
        if second <= max(third / 2, _FEW_RELATIONS) or sample.count(places[0]) < 2 * second:
            return places
        choices = [edges, as_heads]
    elif sample.distinct(places[3]) <= set(MARKS):
        return places
    elif third <= second and not sample.is_number(places[3]):
        return places[1:]
    elif third <= second and sample.is_number(places[1]) and not sample.is_fraction(places[3]):
        return places[1:]  # ids
    else:
        counted = dict(zip(ROLES, places[1:], strict=True))
        if not sample.is_number(places[3]):
            choices = [guess_places(sample), counted, as_heads]
        elif 2 * second < third:
            choices = [as_heads, edges, counted]
        else:
            choices = [counted, edges, as_heads] if 4 * third < second else [edges, counted, as_heads]
    raise _ask(cells, "the first column may count the rows, or hold the heads", *choices)


def _counts_rows(column: pa.ChunkedArray) -> bool:
    """Whether a column counts from 0 or 1."""
    if (
        column[0].as_py() not in ("0", "1")
        or not pc.all(pc.match_substring_regex(column, r"^[0-9]{1,18}$")).as_py()
    ):
        return False
    return bool((np.diff(to_numpy(column.cast(pa.int64()))) == 1).all())


def _ask(cells: Cells, cause: str, *readings: Places) -> UserError:
    choices = [triple_choice(cells, places) for places in readings if set(ENDS) <= set(places)]
    if cells.header_guessed:
        choices.append((flag("header_line", 0), "if the first row is a fact"))
    message = question(cause, *dict.fromkeys(choices)) if choices else cause
    return UserError(f"{cells.origin.name}: {message}") if cells.header else cells.origin.error(0, message)
