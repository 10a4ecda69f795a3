"""Having the host's work done before the devices ask for it."""

import collections
import concurrent.futures
from collections.abc import Callable, Iterable, Iterator

from stranse_jax.parallel.cores import cores

_MOST_THREADS = 16


def spare_cores() -> int:
    """How many threads to work ahead with."""
    return min(max(cores() - 1, 1), _MOST_THREADS)


def prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """`map`, in order, with each thread at work on a later item while a result is in use.

    >>> list(prefetch(abs, [-3, 1, -2], threads=2))
    [3, 1, 2]
    """
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        coming: collections.deque[concurrent.futures.Future[Result]] = collections.deque()
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
