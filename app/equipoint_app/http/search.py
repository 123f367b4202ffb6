"""The `search` parameter of the lists of studies and samples: which entries match, and in what order."""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter

MIN_ID_PREFIX_LENGTH = 6  # a shorter word, such as "2", starts or occurs in many random ids
SERIAL_BITS = 40  # a cursor holds the serial number in its low bits, and the relevance above them

_TOKEN = re.compile(r"[^\W_]+")


def compute_relevance(search: str, name: str, texts: Iterable[str], ids: Sequence[str]) -> int:
    """Return 0 unless each word of `search` occurs in `name` or `texts`, or is a prefix of one of `ids`.

    A higher value is a closer match. Case is ignored.
    """
    name = name.casefold()
    text = " ".join([name, *texts]).casefold()
    words = [
        word
        for word in search.casefold().split()
        if len(word) < MIN_ID_PREFIX_LENGTH or not any(each.startswith(word) for each in ids)
    ]
    if not all(word in text for word in words):
        return 0
    phrase, tokens = _TOKEN.findall(" ".join(words)), _TOKEN.findall(text)
    criteria = (
        set(phrase) <= set(tokens),  # as whole words
        not phrase or f" {' '.join(phrase)} " in f" {' '.join(tokens)} ",  # adjacent and in order
        words == name.split(),
    )
    return 1 + sum(criteria)


def rank_matches[T](
    entries: Iterable[tuple[int, T]], get_relevance: Callable[[T], int], cursor: int | None
) -> list[tuple[int, T]]:
    """Sort the matching (serial number, entry) pairs by relevance, then newest first, and skip those up to `cursor`.

    Each entry is returned with the cursor that continues the list after it.
    """
    ranked = [
        (relevance << SERIAL_BITS | serial, entry) for serial, entry in entries if (relevance := get_relevance(entry))
    ]
    return sorted((pair for pair in ranked if cursor is None or pair[0] < cursor), key=itemgetter(0), reverse=True)
