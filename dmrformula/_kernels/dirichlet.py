"""The Dirichlet-multinomial likelihood of topic counts, given log-linear parameters.

Documents in a group share one design row, hence one alpha. Their counts enter as cells
(place, n, weight), each adding weight * (lgamma(a + n) - lgamma(a)), where a is the alpha at that
place. Zero counts need no cell. Place K of a group is the sum of its K alphas; its cells hold
document lengths, with negative weights. Groups are handled in chunks, and places are numbered
within the chunk.
"""

import numpy as np
from numpy.typing import NDArray

from dmrformula._kernels.compile import inline, kernel, summing_kernel
from dmrformula._kernels.scalars import U, exp, log, uniform

CHUNK = 32
LOG_ALPHA_LIMIT = 20.0
_MERGED_BELOW = 256  # equal counts under this size share a cell


@inline
def _product(a: float) -> tuple[float, float]:
    """The product a (a + 1) ... (a + 7) and its derivative; from a + 8 Stirling's series holds."""
    q, slope = a * (a + 7), 2 * a + 7
    left, right = q * (q + 6), (q + 10) * (q + 12)
    return left * right, slope * ((2 * q + 6) * right + (2 * q + 22) * left)


@inline
def _lgamma_tail(r: float) -> float:
    s = r * r
    return r * (1 / 12 + s * (-1 / 360 + s * (1 / 1260 + s * (-1 / 1680 + s * (1 / 1188)))))


@inline
def _digamma_tail(r: float) -> float:
    s = r * r
    return r / 2 + s * (1 / 12 + s * (-1 / 120 + s * (1 / 252 + s * (-1 / 240 + s * (1 / 132)))))


@inline
def log_rising(a: float, n: float) -> float:
    """lgamma(a + n) - lgamma(a)."""
    x, y = a + 8, a + n + 8
    r = 1 / (x * y)
    stirling = (x - 0.5) * log(y * y * r) + n * (log(y) - 1)
    tails = _lgamma_tail(x * r) - _lgamma_tail(y * r)
    return float(stirling + tails + log(_product(a)[0] / _product(a + n)[0]))


@inline
def rising_slope(a: float, n: float) -> float:
    """digamma(a + n) - digamma(a), for n >= 1."""
    x, y = a + 8, a + n + 8
    r = 1 / (x * y)
    (p, dp), (q, dq) = _product(a), _product(a + n)
    tails = _digamma_tail(y * r) - _digamma_tail(x * r)
    return float(log(y * y * r) + tails + (dp * q - dq * p) / (p * q))


@inline
def _trigamma(a: float) -> float:
    """To five digits, enough for a preconditioner."""
    r = 1 / (a + 3)
    head = 1 / (a * a) + 1 / ((a + 1) * (a + 1)) + 1 / ((a + 2) * (a + 2))
    return head + r * (1 + r * (1 / 2 + r * (1 / 6 - r * r / 30)))


@kernel
def collect_cells(
    counts: NDArray[np.int32],
    n_topics: int,
    members: NDArray[np.int32],
    member_starts: NDArray[np.int64],
    chunk_starts: NDArray[np.int64],
    places: NDArray[np.uint32],
    sizes: NDArray[np.float32],
    weights: NDArray[np.float32],
) -> None:
    """Fill the last four arguments from the counts of each group's member documents."""
    latest = np.full((n_topics + 1, _MERGED_BELOW), -1, np.int64)
    present, end = np.empty(n_topics + 1, np.int64), 0
    for group in range(member_starts.size - 1):
        first, base = end, group % CHUNK * (n_topics + 1)
        alone = member_starts[group + 1] - member_starts[group] == 1
        for member in range(member_starts[group], member_starts[group + 1]):
            d, found, length = U(members[member]), 0, 0
            for k in range(n_topics):
                present[U(found)] = k
                found += counts[d, U(k)] > 0
                length += counts[d, U(k)]
            present[U(found)] = n_topics
            for i in range(found + (length > 0)):
                k = present[U(i)]
                n, weight = (counts[d, U(k)], 1) if i < found else (length, -1)
                if not alone and n < _MERGED_BELOW:
                    if latest[U(k), U(n)] >= first:
                        weights[U(latest[U(k), U(n)])] += weight
                        continue
                    latest[U(k), U(n)] = end
                places[U(end)], sizes[U(end)], weights[U(end)] = base + k, n, weight
                end += 1
        chunk_starts[group // CHUNK + 1] = end


@summing_kernel
def _total(values: NDArray[np.float64]) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@kernel
def likelihood(
    row_starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[np.float64],
    chunk_starts: NDArray[np.int64],
    places: NDArray[np.uint32],
    sizes: NDArray[np.float32],
    weights: NDArray[np.float32],
    coef: NDArray[np.float64],
    wants_value: bool,
    gradient: NDArray[np.float64],
    alpha_out: NDArray[np.float32],
    curvature_out: NDArray[np.float64],
) -> float:
    """Return log p(z | alpha) for alpha = exp(X @ coef), X being the first three arguments (CSR).

    Sets `gradient`, which may cover only the first columns. Unless they are empty, also fills
    each group's `alpha_out` and `curvature_out`, minus the second derivative in log alpha.
    """
    n_groups, n_topics = row_starts.size - 1, coef.shape[1]
    stride, most = n_topics + 1, 0
    for chunk in range(chunk_starts.size - 1):
        most = max(most, chunk_starts[chunk + 1] - chunk_starts[chunk])
    alpha = np.empty(min(CHUNK, n_groups) * stride)
    slope, row = np.empty_like(alpha), np.empty(n_topics)
    a, term, value = np.empty(most), np.empty(most), 0.0
    gradient[:] = 0
    for chunk in range(chunk_starts.size - 1):
        first_group, first = chunk * CHUNK, chunk_starts[chunk]
        groups, cells = min(CHUNK, n_groups - first_group), chunk_starts[chunk + 1] - first
        for g in range(groups):
            for k in range(n_topics):
                row[k] = 0
            for i in range(row_starts[first_group + g], row_starts[first_group + g + 1]):
                f, x = U(columns[U(i)]), values[U(i)]
                for k in range(n_topics):
                    row[k] += x * coef[f, k]
            for k in range(n_topics):
                row[k] = exp(min(max(row[k], -LOG_ALPHA_LIMIT), LOG_ALPHA_LIMIT))
            for k in range(n_topics):
                alpha[U(g * stride + k)] = row[k]
            alpha[U(g * stride + n_topics)] = _total(row)
            if alpha_out.size:
                for k in range(n_topics):
                    alpha_out[U(first_group + g), k] = row[k]
        for c in range(cells):
            a[c] = alpha[places[U(first + c)]]
        if wants_value:
            for c in range(cells):
                term[c] = weights[U(first + c)] * log_rising(a[c], sizes[U(first + c)])
            value += _total(term[:cells])
        for c in range(cells):
            term[c] = weights[U(first + c)] * rising_slope(a[c], sizes[U(first + c)])
        slope[:] = 0
        for c in range(cells):
            slope[places[U(first + c)]] += term[c]
        for g in range(groups):
            whole = slope[U(g * stride + n_topics)]
            for k in range(n_topics):
                row[k] = alpha[U(g * stride + k)] * (slope[U(g * stride + k)] + whole)
            for i in range(row_starts[first_group + g], row_starts[first_group + g + 1]):
                f, x = U(columns[U(i)]), values[U(i)]
                if f < U(gradient.shape[0]):
                    for k in range(n_topics):
                        gradient[f, k] += x * row[k]
            if curvature_out.size:
                for k in range(n_topics):
                    curvature_out[U(first_group + g), k] = -row[k]
        if curvature_out.size:
            slope[:] = 0
            for c in range(cells):
                bend = _trigamma(a[c]) - _trigamma(a[c] + sizes[U(first + c)])
                slope[places[U(first + c)]] += weights[U(first + c)] * bend
            for g in range(groups):
                for k in range(n_topics):
                    bend = slope[U(g * stride + k)] + slope[U(g * stride + n_topics)]
                    curvature_out[U(first_group + g), k] += bend * alpha[U(g * stride + k)] ** 2
    return value


@inline
def count_tables(n: int, a: float, seed: int, position: int) -> int:
    """Draw the tables that n > 0 customers take in a Chinese restaurant of concentration a."""
    tables = 1
    for j in range(1, n):
        tables += uniform(seed, position + j) * (a + np.int32(j)) < a
    return tables


@kernel
def draw_group_tables(
    chunk_starts: NDArray[np.int64],
    places: NDArray[np.uint32],
    sizes: NDArray[np.float32],
    weights: NDArray[np.float32],
    alpha: NDArray[np.float32],
    seed: int,
    tables: NDArray[np.float32],
) -> None:
    """Draw table counts for every document and topic, and sum them by group into `tables`."""
    stride, position = np.uint32(tables.shape[1] + 1), 0
    tables[:] = 0
    for chunk in range(chunk_starts.size - 1):
        for c in range(chunk_starts[chunk], chunk_starts[chunk + 1]):
            g, k = U(chunk * CHUNK) + U(places[c] // stride), places[c] % stride
            for _ in range(int(weights[c])):  # none for the cells of lengths
                tables[g, k] += count_tables(int(sizes[c]), alpha[g, k], seed, position)
                position += int(sizes[c])


@kernel
def draw_word_tables(
    table: NDArray[np.integer], betas: NDArray[np.float32], seed: int, tables: NDArray[np.int64]
) -> None:
    """Draw table counts for every word and topic, and sum them by word into `tables`."""
    position, present = 0, np.empty(table.shape[1] + 1, np.int64)
    for w in range(table.shape[0]):
        found, total = 0, 0
        for k in range(table.shape[1]):
            present[U(found)] = table[w, k]
            found += table[w, k] > 0
        for i in range(found):
            total += count_tables(present[i], betas[w], seed, position)
            position += present[i]
        tables[w] = total


@kernel
def word_likelihood(table: NDArray[np.integer], betas: NDArray[np.float32]) -> float:
    """The sum over words and topics of lgamma(beta + n) - lgamma(beta)."""
    value = 0.0
    for w in range(table.shape[0]):
        for k in range(table.shape[1]):
            if table[w, k]:
                value += log_rising(np.float64(betas[w]), np.float64(table[w, k]))
    return value


@kernel
def document_scores(
    counts: NDArray[np.int32],
    groups: NDArray[np.int32],
    alpha: NDArray[np.float32],
    out: NDArray[np.floating],
) -> None:
    """Fill `out` with the gradient of each document's likelihood in its log alpha."""
    for d in range(out.shape[0]):
        g, total, length = groups[d], 0.0, 0.0
        for k in range(out.shape[1]):
            total, length = total + alpha[g, k], length + counts[d, k]
        whole = rising_slope(total, length) if length else 0.0
        for k in range(out.shape[1]):
            a = np.float64(alpha[g, k])
            own = rising_slope(a, np.float64(counts[d, k])) if counts[d, k] else 0.0
            out[d, k] = a * (own - whole)


@summing_kernel
def mean_shares(
    counts: NDArray[np.int32],
    groups: NDArray[np.int32],
    alpha: NDArray[np.float32],
    out: NDArray[np.float64],
) -> None:
    """Fill `out` with the mean over documents of their expected shares."""
    out[:] = 0
    for d in range(groups.size):
        g, total = U(groups[d]), np.float32(0)
        for k in range(counts.shape[1]):
            total += np.float32(counts[d, k]) + alpha[g, k]
        for k in range(out.size):
            out[k] += (np.float32(counts[d, k]) + alpha[g, k]) * (np.float32(1) / total)
    total_mass = _total(out)
    for k in range(out.size):
        out[k] /= total_mass


@kernel
def score_candidates(
    predictors: NDArray[np.float64],
    topics: NDArray[np.intp],
    earlier: NDArray[np.float64],
    chances: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Fill `out` with the mean log probability of one document's z under each row's alpha.

    `chances[i]` is the probability that `topics[i]` has more than `earlier[i]` tokens.
    """
    alpha, terms, length = np.empty(predictors.shape[1]), np.empty(topics.size), _total(chances)
    for row in range(out.size):
        for k in range(alpha.size):
            alpha[k] = exp(min(max(predictors[row, k], -LOG_ALPHA_LIMIT), LOG_ALPHA_LIMIT))
        for i in range(topics.size):
            terms[i] = alpha[U(topics[i])] + earlier[i]
        for i in range(topics.size):
            terms[i] = chances[i] * log(terms[i])
        out[row] = _total(terms) - log_rising(_total(alpha), length)
