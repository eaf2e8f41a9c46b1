"""Reading the topics."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dmrformula._analysis.labels import exclusivity, rank_words
from dmrformula._analysis.newdata import make_rng
from dmrformula._messages import listing, warn
from dmrformula._report.escaping import one_line
from dmrformula._report.intrusion import Intrusion, topic_intrusion, word_intrusion
from dmrformula._report.naming import document_texts, typical_documents
from dmrformula._results.base import Base, Topics
from dmrformula._results.coefficients import CONCENTRATION
from dmrformula._settings import Seed, check_whole


class TopicMethods(Base):
    """The part of `Results` that describes topics."""

    @property
    def doc_topics(self) -> pd.DataFrame:
        """Posterior mean topic shares, documents by topics, on the input's index."""
        return pd.DataFrame(self._fit.estimates.theta, self._fit.index, self._topics, copy=True)

    @property
    def topic_words(self) -> pd.DataFrame:
        """Posterior mean word probabilities, topics by words."""
        words = pd.Index(self._fit.text_encoder.vocabulary, name="word")
        return pd.DataFrame(self._fit.estimates.phi, self._topics, words, copy=True)

    def top_words(self, n: int = 10, *, method: str = "prob") -> pd.DataFrame:
        """Each topic's leading words.

        Parameters
        ----------
        n
            How many; at most the whole vocabulary is given.
        method
            ``"prob"``, ``"frex"``, ``"lift"`` or ``"score"``, as in R's stm.

        Returns
        -------
        pandas.DataFrame
            Topics by rank, from 1.
        """
        text = self._fit.text_encoder
        n = min(check_whole("n", n, 1), len(text.vocabulary))
        ranked = rank_words(self._fit.estimates.phi, text.word_counts, n, method)
        words = np.array(text.vocabulary, object)[ranked]
        return pd.DataFrame(words, self._topics, pd.RangeIndex(1, n + 1, name="rank"))

    def top_documents(self, topics: Topics = None, n: int = 3) -> pd.DataFrame:
        """The documents in which a topic has its largest shares. None of them is empty.

        Parameters
        ----------
        topics
            Names, or numbers from 1; all by default.
        n
            Documents for each topic.

        Returns
        -------
        pandas.DataFrame
            Columns ``topic``, ``rank``, ``share``, ``n_tokens`` and ``text``, on the input's
            index, so that ``data.loc[result.index]`` gives the rows.
        """
        fit, n, chosen = self._fit, check_whole("n", n, 1), self._topic_positions(topics)
        documents = np.concatenate([typical_documents(fit, k, n) for k in chosen])
        n = len(documents) // len(chosen)
        topic = np.repeat(chosen, n)
        columns: dict[str, Any] = {
            "topic": [fit.topic_names[k] for k in topic],
            "rank": np.tile(np.arange(1, n + 1), len(chosen)),
            "share": fit.estimates.theta[documents, topic],
            "n_tokens": fit.lengths[documents],
        }
        if fit.texts is None:
            warn(
                "This fit was saved without its text, so there is no `text` column. "
                "Look the documents up with data.loc[result.index]."
            )
        else:
            columns["text"] = document_texts(fit, documents)
        return pd.DataFrame(columns, fit.index[documents])

    def rename_topics(self, names: Mapping[Any, str] | Iterable[str]) -> Self:
        """The same fit with your names for topics, in every table, plot, draw and saved file.

        Parameters
        ----------
        names
            A mapping from some topics' present names, or numbers from 1, to new ones; or a list
            with a name for every topic.

        Returns
        -------
        Results
            A new object; this one keeps its names.
        """
        renamed = list(self._fit.topic_names)
        if isinstance(names, Mapping | pd.Series):
            pairs = [(self._topic_positions([old])[0], new) for old, new in names.items()]
            if len(dict(pairs)) < len(pairs):
                raise ValueError("names gives two new names to one topic. Keep one of them.")
        elif isinstance(names, str | set | frozenset) or not np.iterable(names):
            raise TypeError(
                f"names must be a list, or a mapping like {{'topic_1': 'war'}}, not {names!r}."
            )
        else:
            pairs, needed = list(enumerate(names)), len(renamed) - self._fit.estimates.has_other
            if len(pairs) not in (needed, len(renamed)):
                raise ValueError(
                    f"There are {needed} topics, but names has {len(pairs)}. To rename only some, "
                    "give a mapping such as {'topic_1': 'economy'}."
                )
        for position, name in pairs:
            renamed[position] = _check_name(name)
        if repeated := [name for name, uses in Counter(renamed).items() if uses > 1]:
            raise ValueError(
                f"Several topics would be called {listing(repeated)}. Names must differ."
            )
        return type(self)(replace(self._fit, topic_names=tuple(renamed)))

    def word_intrusion(
        self, *, topics: Topics = None, n_words: int = 5, repeats: int = 1, rng: Seed = None
    ) -> Intrusion:
        """A sheet that asks people for the word that does not belong among a topic's top words.

        Parameters
        ----------
        topics
            Names, or numbers from 1; all by default.
        n_words
            The topic's own words in each item, beside one top word of another topic.
        repeats
            Items for each topic, with different intruders as far as there are any.
        rng
            By default the fit's own seed, so that the same call gives the same sheet later.

        Returns
        -------
        Intrusion
            With ``sheet``, ``key``, ``to_csv(path)`` and ``score(answers)``.
        """
        in_use = self._topics_to_rate()
        chosen = [k for k in dict.fromkeys(self._topic_positions(topics)) if k < in_use]
        if not chosen:
            raise ValueError("The pooled topic has no words of its own to rate. Choose others.")
        n_words, repeats = (
            check_whole("n_words", n_words, 2),
            check_whole("repeats", repeats, 1, 100),
        )
        return word_intrusion(self._fit, chosen, n_words, repeats, self._sheet_generator(rng))

    def topic_intrusion(
        self, n: int = 20, *, n_topics: int | None = None, rng: Seed = None
    ) -> Intrusion:
        """A sheet that asks people for the topic that does not belong to a document.

        Parameters
        ----------
        n
            Documents, drawn at random from those that are not empty.
        n_topics
            The document's own topics in each item, beside one that it hardly uses. By default
            three, or fewer if the fit has no more; use fewer for short documents.
        rng
            By default the fit's own seed, so that the same call gives the same sheet later.

        Returns
        -------
        Intrusion
            With ``sheet``, ``key``, ``to_csv(path)`` and ``score(answers)``.
        """
        most = self._topics_to_rate() - 1
        shown = min(3, most) if n_topics is None else check_whole("n_topics", n_topics, 1, most)
        return topic_intrusion(self._fit, check_whole("n", n, 1), shown, self._sheet_generator(rng))

    def _topics_to_rate(self) -> int:
        in_use = self._fit.estimates.n_topics - self._fit.estimates.has_other
        if in_use < 2:
            raise ValueError("An intruder comes from another topic, and this fit has only one.")
        return in_use

    def _sheet_generator(self, rng: Seed) -> np.random.Generator:
        return make_rng(self._fit.seed if rng is None else rng)

    def diagnostics(self) -> pd.DataFrame:
        """How far each topic can be trusted.

        Returns
        -------
        pandas.DataFrame
            By topic: its mean ``share``; the worst ``r_hat`` and fewest ``effective_draws`` of
            its slopes; ``stability``, one minus the mean Hellinger distance to the matching topic
            of the other starts; and ``coherence`` and ``exclusivity`` of its ten top words.
        """
        estimates = self._fit.estimates
        columns = {
            "share": estimates.theta.mean(axis=0),
            "r_hat": self._convergence.rhat,
            "effective_draws": self._convergence.effective_draws,
            "stability": 1 - estimates.stability,
            "coherence": self._fit.coherence,
            "exclusivity": exclusivity(estimates.phi),
        }
        return pd.DataFrame(columns, self._topics, copy=True)


def _check_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A topic's name must be text, not {name!r}.")
    if not name.strip() or one_line(name) != name:
        raise ValueError(f"A topic's name must be one line of visible text, not {name!r}.")
    if name == CONCENTRATION:
        raise ValueError(f"Tables with relative=True use the name {name!r}. Choose another.")
    return str(name)
