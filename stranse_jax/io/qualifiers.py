"""Columns that say whether a row's triple holds: a mark of truth, a negation, or a confidence."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, null_where, to_numpy
from stranse_jax.io.cells import Cells
from stranse_jax.io.column_flag import Places, columns_flag
from stranse_jax.io.header_synonyms import CONFIDENCE, NEGATED, ROLES, TRUE, plain, vagueness
from stranse_jax.io.options import flag, question
from stranse_jax.io.sample import Sample

_YES = ("1", "+1", "1.0", "true", "yes")
_MINUS = ("-1", "−1", "-1.0")
_NO = (*_MINUS, "0", "0.0", "false", "no")
MARKS = _YES + _NO
_MAYBE_YES, _MAYBE_NO = (*_YES, "t", "y", "positive", "pos"), (*_NO, "f", "n", "negative", "neg")
"""Marks too, but only in a column that its name or the user says has marks."""
_MAY_MARK = re.compile(
    r"(is)?(valid|correct|positive|exists|holds|fact|class|y|gold|verified|answer|.*truth|.*label)"
)
"""Names under which a column of yes and no may tell true from false."""
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_DECIMAL_COMMA = r"^([-+]?0),([0-9]+)$|^([-+]?[0-9]+),([0-9]{1,2}|[0-9]{4,})$"
"""`1,234` may be a thousand and more, so it is no number here."""


def find_qualifiers(
    cells: Cells, found: Places, spare: list[int], *, thresholded: bool, asks: bool
) -> Places:
    """`found` with the columns of `TRUE` or `NEGATED`, and of `CONFIDENCE`, where the table has them.

    Args:
        spare: The columns that may hold them.
        thresholded: Whether the user gave a least confidence.
        asks: Whether an ambiguous column is a question, or else is left unread.
    """
    if not spare and TRUE not in found and CONFIDENCE not in found:
        return found
    sample, found = Sample(cells), dict(found)
    if (given := found.pop(TRUE, found.get(CONFIDENCE))) is not None:  # by the user
        is_marks = _are_marks(sample, given) and (cells.header or CONFIDENCE not in found)
        found.pop(CONFIDENCE, None)
        is_weight = sample.is_number(given) and (thresholded or not is_marks)
        is_negation = cells.header and vagueness(cells.header[given], NEGATED) is not None
        found[NEGATED if is_negation else CONFIDENCE if is_weight else TRUE] = given
    if not {TRUE, NEGATED} & set(found):
        found |= _marks(cells, sample, found, spare, asks=asks and not thresholded, thresholded=thresholded)
    if CONFIDENCE not in found:
        spare = [place for place in spare if place not in found.values() and sample.is_number(place)]
        found |= _confidence(cells, sample, spare, thresholded)
    return found


def _are_marks(sample: Sample, place: int) -> bool:
    return _folded(sample, place) <= set(MARKS)


def _folded(sample: Sample, place: int) -> set[str]:
    return {cell.casefold() for cell in sample.distinct(place)}


def _possible_marks(cells: Cells, place: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What would affirm a triple and what would deny it, in a column with this one's name."""
    if not cells.header:
        return _YES, _NO
    if vagueness(cells.header[place], NEGATED) is not None:
        return (*_MAYBE_NO, ""), _MAYBE_YES
    return (_MAYBE_YES, _MAYBE_NO) if _MAY_MARK.fullmatch(plain(cells.header[place])) else (_YES, _MINUS)


def _marks(
    cells: Cells, sample: Sample, found: Places, spare: list[int], *, asks: bool, thresholded: bool
) -> Places:
    for place in spare:
        first = next(filter(None, sample.columns[place]), "").casefold()
        starts_with_mark = first in MARKS
        if cells.header is None:
            others = [other for other in spare if other != place and sample.count(other)]
            if not others and starts_with_mark and not sample.is_fraction(place) and not thresholded:
                return {TRUE: place}
        elif vagueness(cells.header[place], NEGATED) == 0 or _folded(sample, place) == {"not"}:
            return {NEGATED: place}
        elif (vague := vagueness(cells.header[place], TRUE)) is not None and (starts_with_mark or vague == 0):
            return {TRUE: place}
        affirmations, denials = _possible_marks(cells, place)
        marks, column = (*affirmations, *denials), cells.columns[place]
        if asks and first in marks and _is(column, *denials).any() and _is(column, *marks).all():
            triple = {role: found[role] for role in ROLES if role in found}
            choices = [
                (columns_flag(cells.header, triple, only=True), "if every row is a fact"),
                (columns_flag(cells.header, triple | {TRUE: place}), "if it marks triples as true and false"),
            ]
            if denials != _MINUS:
                choices.reverse()
            cause = f"{cells.name(place)} may tell true from false, or hold something else, such as weights"
            raise UserError(f"{cells.origin.name}: {question(cause, *choices)}")
    return {}


def _confidence(cells: Cells, sample: Sample, numeric: list[int], thresholded: bool) -> Places:
    if cells.header:
        named = {place: vagueness(cells.header[place], CONFIDENCE) for place in numeric}
        likely = sorted((vague, place) for place, vague in named.items() if vague is not None)
        places = [place for _, place in likely]
    else:
        places = list(filter(sample.is_fraction, numeric))
    if not places and thresholded and len(numeric) == 1 and not cells.header:
        places = numeric
    return {CONFIDENCE: places[0]} if places else {}


def _is(column: pa.ChunkedArray, *marks: str) -> np.ndarray:
    return is_one_of(pc.utf8_lower(column), *marks)


def truth(cells: Cells, found: Places) -> np.ndarray | None:
    """Whether each row is true, if the table marks its rows."""
    if not {TRUE, NEGATED} & set(found):
        return None
    marks = cells.columns[found[TRUE] if TRUE in found else found[NEGATED]]
    triple = {role: found[role] for role in ROLES if role in found}
    expected = "1 (true) or -1 (false)" if TRUE in found else "true, false or nothing for the negation"
    cells.origin.refuse(
        ~_is(marks, *_MAYBE_YES, *_MAYBE_NO, *([] if TRUE in found else ["", "not"])),
        lambda row: question(
            f"expected {expected}, found {marks[row].as_py()!r}",
            (columns_flag(cells.header, triple, only=True), "if that column is something else"),
        ),
    )
    return _is(marks, *_MAYBE_YES) if TRUE in found else _is(marks, *_MAYBE_NO, "")


def confidences(column: pa.ChunkedArray) -> np.ndarray:
    """The number in each cell, or NaN."""
    try:
        numbers = null_where(column, "").cast(pa.float64())
    except pa.ArrowInvalid:
        texts = pc.replace_substring_regex(
            pc.utf8_rtrim(pc.replace_substring(column, "−", "-"), " %"), _DECIMAL_COMMA, r"\1\3.\2\4"
        )
        missing = pa.nulls(1, texts.type)[0]
        numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, missing).cast(pa.float64())
    return to_numpy(numbers)


def check_confidences(cells: Cells, place: int, numbers: np.ndarray) -> None:
    """A row with a confidence of 0 or less may deny its triple, so the user must say what counts."""
    header = [plain(cell) for cell in cells.header or ()]
    if {"score", "known"} <= set(header) or not (numbers > 0).any():  # A model's own scores deny nothing.
        return
    lowest = np.nanmin(numbers)
    if lowest < 0 and header and "score" in header[place]:
        return
    cells.origin.refuse(
        numbers <= 0,
        lambda _: question(
            f"{cells.name(place)} looks like a confidence, and is 0 or less in {(numbers <= 0).sum():,} rows",
            (flag("min_confidence", float(numbers[numbers > 0].min())), "or more to skip them"),
            (flag("min_confidence", float(lowest)), "if every row is a fact"),
        ),
    )
