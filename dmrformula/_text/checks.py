"""Signs that the text is not what the preprocessing takes it for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import regex
from numpy.typing import NDArray

from dmrformula._messages import count, listing, warn
from dmrformula._text.cells import cells, column_names, columns, rows
from dmrformula._text.corpus import Corpus
from dmrformula._text.numbering import document_sums
from dmrformula._text.stopwords import LANGUAGES, function_words

# A longer token is text that was never split, and would wreck every table of words.
MAX_WORD_LENGTH = 200

_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
# UTF-8 read as Windows-1252, Latin-1 or Mac Roman, and the mark left by a failed decoding.
_TRAILING_BYTE = r"[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_MOJIBAKE = regex.compile(
    rf"(?<![A-Z])Ã{_TRAILING_BYTE}|â[€\x80]|(?:[ÎÏÐÑ×ØÙ]{_TRAILING_BYTE}){{2}}|‚Ä|\ufffd"
)
_UNSTORABLE = regex.compile(r"[\x00\ud800-\udfff]")


@dataclass
class Notes:
    """Sentences for the summary; the serious ones are also issued as warnings."""

    sentences: list[str] = field(default_factory=list)

    def add(self, sentence: str, *, serious: bool = False) -> None:
        self.sentences.append(sentence)
        if serious:
            warn(sentence)


def check_encoding(texts: pd.DataFrame, notes: Notes) -> None:
    """Report raw text that was read with the wrong encoding."""
    for column in columns(texts):
        found = {
            position: match[0]
            for position, cell in enumerate(cells(column))
            if isinstance(cell, str) and not cell.isascii() and (match := _MOJIBAKE.search(cell))
        }
        if found:
            notes.add(
                f"`{column.name}` has garbled characters such as {next(iter(found.values()))!r} in "
                f"{rows(column.index, list(found))}, which break words apart. Read the file again "
                'with its true encoding (usually encoding="utf-8"), or repair it with ftfy.',
                serious=len(found) >= 0.01 * len(column),
            )


def check_spacing(texts: pd.DataFrame, corpus: Corpus, spellings: list[str], notes: Notes) -> None:
    """Refuse a corpus in a script without spaces, and report a few such documents."""
    unspaced = np.array([0 if w.isascii() else len(_UNSPACED.findall(w)) for w in spellings])
    if not unspaced.any():
        return
    excess = 2 * unspaced - np.array([len(word) for word in spellings])
    found = np.flatnonzero(document_sums(corpus, excess) > 0)
    if not found.size:
        return
    problem = (
        f"{column_names(texts)} is in a script without spaces between words, such as Chinese, "
        f"Japanese or Thai, in {rows(texts.index, found)}; the built-in tokenizer takes each whole "
        "phrase for a word. Give token lists, or pass a tokenizer for the language (such as "
        "tokenizer=jieba.lcut, or tokenizer=str.split if you have put in the spaces)."
    )
    if found.size > 0.1 * np.count_nonzero(corpus.lengths):
        raise ValueError(problem)
    notes.add(problem, serious=True)


def check_language(name: str, folded: list[str], counts: NDArray[np.int64], notes: Notes) -> None:
    """Report text that stop_words="auto" wrongly takes for English."""
    english, total = function_words("english"), int(counts.sum())
    frequency: dict[str, int] = {}
    for word, n in zip(folded, counts.tolist(), strict=True):
        frequency[word] = frequency.get(word, 0) + n

    def share(words: frozenset[str]) -> float:
        found = [frequency[word] for word in words if word in frequency]
        # One or two words, such as "war" and "die", prove nothing.
        return sum(found) / max(total, 1) if len(found) >= 5 else 0.0

    shares = {language: share(function_words(language) - english) for language in LANGUAGES}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= 0.1:
        notes.add(
            f"{name} looks like {best.title()} ({shares[best]:.0%} of its words are "
            f'{best.title()} function words), but stop_words="auto" removes only English ones. '
            f'Pass stop_words="{best}", or stop_words="english" if that is what you mean.',
            serious=True,
        )
    elif share(english) < 0.05 and 5 * sum(frequency[w] for w in frequency if w > "\x7f") > total:
        notes.add(
            f'{name} does not look like English, and stop_words="auto" removes only English '
            "function words. Pass a list for its language as stop_words."
        )


def check_vocabulary(
    texts: pd.DataFrame, corpus: Corpus, vocabulary: Sequence[str], notes: Notes
) -> None:
    """Refuse words that cannot be stored, and report blank ones."""

    def where(flags: list[bool]) -> str:
        return rows(texts.index, np.flatnonzero(document_sums(corpus, np.array(flags))))

    name = column_names(texts)
    if any(long := [len(word) > MAX_WORD_LENGTH for word in vocabulary]):
        raise ValueError(
            f"{name} has {count(sum(long), 'word')} of more than {MAX_WORD_LENGTH} characters, "
            f"such as {vocabulary[long.index(True)][:30] + '...'!r}, in {where(long)}. Split "
            "such tokens into words, or remove them."
        )
    if any(broken := [bool(_UNSTORABLE.search(word)) for word in vocabulary]):
        raise ValueError(
            f"{name} has tokens with a NUL or half of a surrogate pair, such as "
            f"{vocabulary[broken.index(True)]!r}, in {where(broken)}. Read the file again with its "
            "true encoding, or remove these characters."
        )
    if any(blank := [not word.strip() for word in vocabulary]):
        notes.add(
            f"{name} has blank tokens ({listing(w for w in vocabulary if not w.strip())}) in "
            f"{where(blank)}, and they count as words. To leave them out, split with .split() "
            'rather than .split(" "), or list them in stop_words.',
            serious=True,
        )
