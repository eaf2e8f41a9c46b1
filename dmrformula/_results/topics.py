"""Reading the topics."""

import numpy as np
import pandas as pd

from dmrformula._analysis.labels import exclusivity, rank_words
from dmrformula._results.base import Base
from dmrformula._settings import check_whole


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
