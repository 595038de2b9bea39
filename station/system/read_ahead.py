"""Reading the next files on other threads while this thread inspects the present one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

DEPTH = 2


def prefetch(read: Callable[[T], R], items: Iterable[T], depth: int = DEPTH) -> Iterator[tuple[T, Callable[[], R]]]:
    """Gives each item with a function that returns or raises the result of `read`. It reads `depth` items ahead."""
    if not depth:
        yield from ((item, partial(read, item)) for item in items)
        return
    begun: deque[tuple[T, Callable[[], R]]] = deque()
    with ThreadPoolExecutor(depth, "ahead") as pool:
        for item in items:
            begun.append((item, pool.submit(read, item).result))
            if len(begun) > depth:
                yield begun.popleft()
        yield from begun
