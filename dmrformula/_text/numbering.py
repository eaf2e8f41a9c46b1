"""Numbering every spelling in the texts, and renumbering once the vocabulary is chosen.

Tokens are only ever held as four-byte numbers: as Python strings they take fifteen times the room.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import compress, pairwise
from threading import RLock
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dmrformula._kernels.chunks import hash_chunks, join_pieces
from dmrformula._statistics.groups import of_groups
from dmrformula._text.cells import LISTS, cells, column_names, columns, rows
from dmrformula._text.cleaning import LINE_END, Cleaning
from dmrformula._text.corpus import Corpus
from dmrformula._text.options import Tokenizer
from dmrformula._text.tokenizer import (
    BREAK,
    mark_paragraphs,
    split_chunk,
    split_sentences,
    split_with_breaks,
)

MAX_TOKENS = 1_000_000_000
MAX_DOCUMENT_TOKENS = 16_000_000  # A sweep counts one document in single precision.

# Tokens that follow a word which ends in a hyphen, until `hyphens.rejoin` has dealt with them.
HYPHEN_AND_LINE, HYPHEN_AND_SPACE = BREAK + LINE_END, BREAK + "- "
_MARKS = {LINE_END: HYPHEN_AND_LINE, "-": HYPHEN_AND_SPACE, "\u2010": HYPHEN_AND_SPACE}

# Taggers keep the text in hand, and Dask's threads would share one.
_ONE_AT_A_TIME = RLock()
_MAX_CHUNKS = 1_000_000  # Bounds the cache when the text is full of unique links or numbers.
_BLOCK = 1_000_000  # Tokens handled at once, which bounds the temporary arrays.


class _Spellings(dict[str, bytes]):
    """Numbers each new spelling. Packed as bytes, a document's numbers are one ``join`` away."""

    def __missing__(self, word: object) -> bytes:
        if not isinstance(word, str):
            raise TypeError(f"found {type(word).__name__}")
        packed = self[str(word)] = len(self).to_bytes(4, sys.byteorder)
        return packed

    def pack(self, words: Iterable[str]) -> bytes:
        return b"".join(map(self.__getitem__, words))


class _Chunks(dict[bytes, bytes]):
    """Tokenises each distinct run of characters between spaces once."""

    def __init__(
        self, spellings: _Spellings, cleaning: Cleaning, breaks: bool, underscores: bool
    ) -> None:
        self.spellings, self.cleaning, self.breaks = spellings, cleaning, breaks
        self.fold = cleaning.fold
        self.split = partial(split_with_breaks, underscores=underscores) if breaks else split_chunk

    def __missing__(self, encoded: bytes) -> bytes:
        if len(self) >= _MAX_CHUNKS:
            self.clear()
        chunks = encoded.decode("utf-8", "surrogatepass").split()  # at the rarer kinds of space
        packed = self[encoded] = b"".join(map(self._pack_chunk, chunks))
        return packed

    def _pack_chunk(self, chunk: str) -> bytes:
        if chunk[-1] in _MARKS and self.cleaning.version > 1 and self._ends_in_word(chunk[:-1]):
            words = [*self.split(chunk[:-1], self.fold), _MARKS[chunk[-1]]]
        else:
            words = self.split(chunk, self.fold)
        return self.spellings.pack(words)

    def _ends_in_word(self, chunk: str) -> bool:
        last = self.split(chunk, self.fold)[-1:]
        return bool(last) and last[0][-1].isalpha() and self.fold(chunk).endswith(last[0])

    def pack(self, texts: Iterable[str]) -> Iterator[bytes]:
        """Each text's words. Many are read at once, so Python meets only their distinct chunks."""
        batch, ends = bytearray(), []
        for text in map(self.cleaning.clean, texts):
            text = mark_paragraphs(text) if self.breaks else text
            batch += f"{text} ".encode("utf-8", "surrogatepass")
            ends.append(len(batch))
            if len(batch) > 2 * _BLOCK:
                yield from self._pack_batch(bytes(batch), ends)
                batch, ends = bytearray(), []
        if ends:
            yield from self._pack_batch(bytes(batch), ends)

    def _pack_batch(self, batch: bytes, ends: list[int]) -> list[bytes]:
        hashes, starts = np.empty(len(batch), np.uint64), np.zeros(len(batch) + 1, np.int64)
        n = hash_chunks(np.frombuffer(batch, np.uint8), hashes, starts[1:])
        codes = pd.factorize(hashes[:n], size_hint=2**15)[0]
        at = of_groups(np.arange(n), codes)
        spans = zip(starts[at].tolist(), starts[at + 1].tolist(), strict=True)
        distinct = [self[batch[start:stop]] for start, stop in spans]
        own, pieces = np.cumsum([0, *map(len, distinct)]), np.frombuffer(b"".join(distinct), "u1")
        stops = np.searchsorted(starts[: n + 1], ends)
        words = np.empty(np.bincount(codes) @ np.diff(own), np.uint8)
        join_pieces(pieces, own, codes, stops, words)
        return [words[start:stop].tobytes() for start, stop in pairwise([0, *stops.tolist()])]


def number_words(
    texts: pd.DataFrame,
    tokenizer: Tokenizer | None,
    cleaning: Cleaning,
    repair: Callable[[str, int], str] | None = None,
    *,
    breaks: bool = False,
    underscores: bool = False,
) -> tuple[Corpus, list[str]]:
    """Every token, unfiltered, and the spelling that each number stands for.

    With `breaks`, punctuation and the end of a column are tokens too, for phrases to stop at.
    """
    spellings = _Spellings()
    chunks = _Chunks(spellings, cleaning, breaks, underscores)
    packed, starts = bytearray(), [0]

    def place() -> str:
        return f"{column_names(texts)} in {rows(texts.index, [len(starts) - 1])}"

    def documents() -> Iterator[tuple[int, tuple[Any, ...]]]:
        return enumerate(zip(*map(cells, columns(texts)), strict=True))

    raw = (
        cell if repair is None else repair(cell, row)
        for row, parts in documents()
        for cell in parts
        if _is_text(cell)
    )
    split = chunks.pack(raw)
    for _, parts in documents():
        for cell in parts:
            if breaks and len(packed) > 4 * starts[-1]:
                packed += spellings[BREAK]
            if isinstance(cell, LISTS):
                packed += _pack_given(cell, spellings, "the token list of", place)
            if not _is_text(cell):
                continue
            if tokenizer is None:
                packed += next(split)
            else:
                words = _call(tokenizer, cell := next(raw), place)
                if breaks:
                    words = mark_sentences(words, cell, lambda x: _call(tokenizer, x, place))
                packed += _pack_given(words, spellings, "what the tokenizer made of", place)
        if len(packed) // 4 - starts[-1] > MAX_DOCUMENT_TOKENS:
            raise ValueError(
                f"There are more than {MAX_DOCUMENT_TOKENS:,} tokens in {place()}. Split such a "
                "document into parts."
            )
        starts.append(len(packed) // 4)
        if starts[-1] > MAX_TOKENS:
            raise ValueError(
                f"{column_names(texts)} has more than {MAX_TOKENS:,} tokens, the most that a model "
                "takes. Fit a sample of the documents, and pass the rest to transform() in parts."
            )
    corpus = Corpus(np.frombuffer(packed, np.int32), np.array(starts, np.int64), len(spellings))
    return corpus, list(spellings)


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str) and bool(cell) and not cell.isspace()


def mark_sentences(words: list[Any], text: str, tokenizer: Tokenizer) -> list[Any]:
    """Put back the sentence ends that the user's tokenizer dropped from `words`.

    It runs again on each sentence, but only its words for the whole text count.
    """
    if len(sentences := split_sentences(text)) == 1:
        return words
    marked: list[Any] = []
    start = 0
    for sentence in filter(None, sentences[:-1]):
        own = list(tokenizer(sentence))
        if own != words[start : start + len(own)]:
            break
        start += len(own)
        marked += [*own, BREAK] if own and str(own[-1])[-1:].isalnum() else own
    return marked + words[start:]


def _call(tokenizer: Tokenizer, text: str, place: Callable[[], str]) -> list[Any]:
    try:
        with _ONE_AT_A_TIME:
            words = tokenizer(text)
            if isinstance(words, Iterable) and not isinstance(words, str | bytes | dict | set):
                return list(words)
    except Exception as error:
        error.add_note(f"The tokenizer raised this on {place()}.")
        raise
    raise TypeError(
        f"tokenizer must return a list of words, but returned {type(words).__name__} for {place()}."
    )


def _pack_given(words: Any, spellings: _Spellings, source: str, place: Callable[[], str]) -> bytes:
    try:
        return spellings.pack(words.tolist() if isinstance(words, np.ndarray) else words)
    except TypeError:
        wrong = next(word for word in words if not isinstance(word, str))
        remedy = "Flatten nested lists, remove missing values and convert anything else with str()"
        if isinstance(wrong, tuple) and len(wrong) == 2 and pd.api.types.is_number(wrong[1]):
            remedy = "Turn (word, count) pairs into tokens with dmrformula.tokens_from_counts"
        raise TypeError(
            f"Tokens must be strings, but {source} {place()} holds {wrong!r:.40} "
            f"({type(wrong).__name__}). {remedy}."
        ) from None


def blocks(corpus: Corpus) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int64]]]:
    """Runs of whole documents: their words, and where in the run each starts."""
    cuts = np.searchsorted(corpus.starts, np.arange(0, corpus.n_tokens, _BLOCK))
    for first, last in pairwise(np.unique([0, *cuts, corpus.n_documents])):
        starts = corpus.starts[first : last + 1]
        yield corpus.words[starts[0] : starts[-1]], starts - starts[0]


def renumber(corpus: Corpus, numbers: NDArray[np.int32], n_words: int) -> Corpus:
    """Give word w the number ``numbers[w]``, or remove it where that is negative."""
    parts, lengths = [np.empty(0, np.int32)], [np.zeros(1, np.int64)]
    for words, starts in blocks(corpus):
        words = numbers[words]
        kept = np.flatnonzero(words >= 0)
        parts.append(words[kept])
        lengths.append(np.diff(np.searchsorted(kept, starts)))
    return Corpus(np.concatenate(parts), np.concatenate(lengths).cumsum(), n_words)


def drop_unused(corpus: Corpus, spellings: list[str]) -> tuple[Corpus, list[str]]:
    """Number anew, in place, the spellings that occur."""
    used = token_counts(corpus) > 0
    numbers = (used.cumsum() - 1).astype(np.int32)
    for words, _ in blocks(corpus):
        words[:] = numbers[words]
    return Corpus(corpus.words, corpus.starts, int(used.sum())), list(compress(spellings, used))


def token_counts(corpus: Corpus) -> NDArray[np.int64]:
    """How often each word occurs."""
    counts = np.zeros(corpus.n_words, np.int64)
    for words, _ in blocks(corpus):
        counts += np.bincount(words, minlength=corpus.n_words)
    return counts


def document_counts(corpus: Corpus) -> NDArray[np.int64]:
    """How many documents each word occurs in."""
    counts = np.zeros(corpus.n_words, np.int64)
    for words, starts in blocks(corpus):
        # By column, a word's documents come in order, so its repeats merge without sorting.
        shape = starts.size - 1, corpus.n_words
        present = sparse.csr_array((np.ones(words.size, bool), words, starts), shape=shape).tocsc()
        present.sum_duplicates()
        counts += np.diff(present.indptr)
    return counts


def pair_counts(corpus: Corpus, keys: NDArray[np.integer]) -> sparse.csr_array:
    """How often a word with key a is followed by one with key b. Negative keys are left out."""
    total, chosen = sparse.csr_array((keys.size, keys.size), dtype=np.int32), keys >= 0
    for words, starts in blocks(corpus):
        follows = np.append(chosen[words], False)
        firsts = follows[:-1].copy()
        follows[starts] = False
        at = np.flatnonzero(firsts & follows[1:])
        cells = np.ones(at.size, np.int32), (keys[words[at]], keys[words[at + 1]])
        total += sparse.csr_array(cells, shape=total.shape)
    return total


def document_sums(corpus: Corpus, values: NDArray[Any]) -> NDArray[np.int64]:
    """For each document, the sum over its tokens of a whole number given for each word."""
    sums = [np.empty(0, np.int64)]
    for words, starts in blocks(corpus):
        sums.append(np.diff(np.append(0, values[words].cumsum())[starts]))
    return np.concatenate(sums)
