"""Which topic of one fit is which topic of another."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dmrformula._models.estimates import Floats

_MARGINS = 0.15, 0.05  # of Hellinger distance: to the first chain, and then to the mean of all


def hellinger(left: Floats, right: Floats) -> Floats:
    """Distances, from 0 to 1, between every row of `left` and every row of `right`."""
    return np.sqrt(np.maximum(1 - np.sqrt(left) @ np.sqrt(right).T, 0))


def match_topics(
    reference: Floats, topics: Floats, fixed: int = 0
) -> tuple[NDArray[np.intp], Floats]:
    """For each reference topic, its partner among `topics` and their Hellinger distance."""
    return pair_topics(hellinger(reference, topics), fixed)


def pair_topics(distance: Floats, fixed: int) -> tuple[NDArray[np.intp], Floats]:
    """For each row of `distance`, its partner among the columns and their distance.

    The pairing is one to one. A reference topic left over gets partner -1 at distance 1. The
    first `fixed` topics, which have keywords, keep their places.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    free = linear_sum_assignment(distance[fixed:, fixed:])
    rows, columns = (np.r_[np.arange(fixed), fixed + side] for side in free)
    partners, distances = np.full(len(distance), -1), np.ones(len(distance))
    partners[rows], distances[rows] = columns, distance[rows, columns]
    return partners, distances


def common_order(
    topics: list[Floats], shares: list[Floats], reference: Floats | None = None, fixed: int = 0
) -> list[NDArray[np.intp]]:
    """For each chain's topics, the order of the `reference`; with none, the largest first.

    Chains share a start, and so their labels. A topic changes its label only for a clearly better
    match: close calls would go one way for one seed and another for the next. If two chains
    agree on every topic, seeds would too, so the margin is at most their distance.
    """
    apart = [hellinger(*pair).diagonal().max() for pair in pairwise(topics)]
    mean = topics[0]
    for margin in _MARGINS:
        lead = min([margin, *apart]) * np.eye(len(mean))
        orders = [pair_topics(hellinger(mean, own) - lead, fixed)[0] for own in topics]
        summed = sum(own[order] for own, order in zip(topics, orders, strict=True))
        mean = np.asarray(summed) / len(topics)
    if reference is not None:
        partners = match_topics(reference, mean, fixed)[0]
        return [order[partners] for order in orders]
    total = np.sum([own[order] for own, order in zip(shares, orders, strict=True)], axis=0)
    by_size = np.r_[np.arange(fixed), fixed + np.argsort(-total[fixed:], kind="stable")]
    return [order[by_size] for order in orders]
