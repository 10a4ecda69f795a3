"""The likeliest columns of a table that leaves them open. A guess is only ever offered, never acted on."""

from collections.abc import Callable

from stranse_jax.io.column_flag import ENDS, Places
from stranse_jax.io.header_synonyms import candidates
from stranse_jax.io.sample import Sample


def guess_places(sample: Sample) -> Places:
    """A sure word of the header holds. Else the ends are the two columns with most labels, in their order."""
    named = candidates(sample.header or ())
    places = {role: min(found, key=found.__getitem__) for role, found in named.items()}
    places = {
        role: place for role, place in places.items() if named[role][place] < (1 if role != "tail" else 2)
    }
    free = [place for place in range(len(sample.columns)) if place not in places.values()]
    open_ends = [end for end in ENDS if end not in places]
    usable = _narrowed(sample, free, len(open_ends))
    words = [place for place in usable if not sample.is_number(place)]
    if (
        len(words) >= len(open_ends) and words == usable[: len(words)]
    ):  # Numbers after them are counts or years.
        usable = words
    ends = sorted(sorted(usable, key=sample.count, reverse=True)[: len(open_ends)])
    places |= dict(zip(open_ends, ends, strict=False))
    if "relation" not in places and (others := [place for place in usable if place not in ends]):
        between = range(min(places.values()), max(places.values()))
        places["relation"] = max(
            others,
            key=lambda place: (
                place in named.get("relation", ()) and sample.count(place) > 1,
                not sample.is_number(place),
                place in between,
                sample.count(place) > 1,
            ),
        )
    return places


def _narrowed(sample: Sample, places: list[int], least: int) -> list[int]:
    """Without weights, dates, ids of rows and columns that restate another, while `least` are left."""

    def kept(keeps: Callable[[int], bool], among: list[int]) -> list[int]:
        return left if len(left := list(filter(keeps, among))) >= least else among

    labelled = kept(sample.may_hold_labels, places)
    if len(labelled) > least + 1 and sample.is_unique(labelled[0]):
        labelled = labelled[1:]
    return kept(
        lambda place: not any(sample.restates(place, other) for other in labelled if other < place), labelled
    )
