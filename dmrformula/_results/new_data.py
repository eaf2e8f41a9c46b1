"""The methods that apply a fit to other rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from dmrformula._measuring.measurement import measure
from dmrformula._new_data import prediction
from dmrformula._new_data.prediction import Evaluation
from dmrformula._results.base import FitMethods
from dmrformula._results.measurement import Measurement
from dmrformula._settings import Seed, check_flag


class NewDataMethods(FitMethods):
    """Predicting, reading, scoring and measuring other documents."""

    def predict(self, newdata: Any = None, *, kind: str = "share") -> pd.DataFrame:
        """What the covariates alone say about topics. To use the words too, see `transform`.

        Parameters
        ----------
        newdata
            A data frame, or a dict of columns, with the formula's covariates; it needs no text.
            By default, the fitted documents.
        kind
            ``"share"`` gives expected topic shares, averaged over the posterior. ``"alpha"``
            gives DMR's Dirichlet parameters, ``exp(X @ params)``.

        Returns
        -------
        pandas.DataFrame
            Rows by topics, on the index of `newdata`.

        Raises
        ------
        ValueError
            If a covariate is missing, or has a category that the fit did not see.

        Warns
        -----
        DataWarning
            When a list has labels without a coefficient, or a value is beyond the fitted range.
        """
        return prediction.predict(self._fit, newdata, kind)

    def transform(
        self, newdata: Any, *, embeddings: Any = None, use_covariates: bool = True, rng: Seed = None
    ) -> pd.DataFrame:
        """Infer the topic shares of new documents, with the topics held fixed.

        Parameters
        ----------
        newdata
            A data frame, or a dict of columns, with the formula's text and covariates.
        embeddings
            The new documents' vectors or their encoder, as in `dmr`, if the fit had embeddings.
            By default the fit's own encoder, which a saved fit does not have.
        use_covariates
            If False, only the text is needed, and every document gets the shared wording and the
            prior of the fitted documents taken together. Use this when the shares will be compared
            between values of the covariates, as their effects would otherwise be built in.
        rng
            A seed or NumPy generator.

        Returns
        -------
        pandas.DataFrame
            Posterior mean shares, rows by topics, on the index of `newdata`. A document without
            a known word gets its prior shares.

        Warns
        -----
        DataWarning
            With the number of tokens that the vocabulary lacks; and as `predict` does.
        """
        return prediction.transform(self._fit, newdata, embeddings, use_covariates, rng)

    def rank_topics(
        self, features: Mapping[str, Any], *, kind: str = "share", n_words: int = 8
    ) -> pd.DataFrame:
        """List the topics of one author, or of any chosen features, largest first.

        With ``kind="alpha"`` this gives tables 1 and 2 of Mimno and McCallum (2008).

        Parameters
        ----------
        features
            A value for some of the formula's variables, such as ``{"authors": "Jane Doe"}`` or
            ``{"authors": ["Jane Doe", "Li Wei"], "year": 2005}``. The design columns of the other
            variables stay at their means over the fitted documents.
        kind
            ``"share"`` or ``"alpha"``, as in `predict`.
        n_words
            How many of each topic's most probable words to show.

        Returns
        -------
        pandas.DataFrame
            By topic: its ``share`` or ``alpha``; the same with every column at its mean, as
            ``typical``; and its ``words``.
        """
        return prediction.rank_topics(self._fit, features, kind, n_words)

    def evaluate(
        self,
        newdata: Any,
        *,
        embeddings: Any = None,
        method: str = "completion",
        draws: int | None = None,
        rng: Seed = None,
    ) -> Evaluation:
        """Score documents that the fit has not seen.

        Parameters
        ----------
        newdata
            A data frame with the formula's text and covariates.
        embeddings
            Checked as in `transform`, and not needed: only words are read and scored, since a
            document's vector has seen the words that are to be predicted.
        method
            ``"completion"`` infers each document's shares from its covariates and its first,
            third, fifth... known token, and scores the tokens between. ``"empirical"`` scores
            every known token, by the document's mean probability over shares that are drawn
            from its covariates alone.
        draws
            For ``"empirical"``, the shares drawn for each document; 1,000 by default. The score
            rises with it, so compare models at the same number.
        rng
            A seed or NumPy generator. It has no say in which tokens are scored.

        Returns
        -------
        Evaluation
            Has ``perplexity`` (per token, lower is better), ``loglik`` (in nats, higher is
            better), ``n_tokens``, ``n_unknown``, and ``documents``, a frame of each row's
            ``loglik`` and ``n_tokens``.
        """
        return prediction.evaluate(self._fit.unmerged(), newdata, embeddings, method, draws, rng)

    def rank_levels(
        self, variable: str, newdata: Any, *, embeddings: Any = None, rng: Seed = None
    ) -> pd.DataFrame:
        """Score each level of a variable against the words, as in asking who wrote them.

        Each level is tried as the document's only one, with the other covariates at the
        document's own values. How common a level is does not enter its score.

        Parameters
        ----------
        variable
            A list column or a factor of the formula, by its column's name.
        newdata
            A data frame with the text and the other covariates. If it has `variable`, that
            column is ignored.
        embeddings
            As in `transform`.
        rng
            A seed or NumPy generator.

        Returns
        -------
        pandas.DataFrame
            Log scores, rows by levels; higher is likelier, and only scores in one row compare.
            ``.idxmax(axis=1)`` gives the best levels, and ``.rank(axis=1, ascending=False)`` the
            ranks. A document without a known word has 0 for every level.
        """
        return prediction.rank_levels(self._fit.unmerged(), variable, newdata, embeddings, rng)

    def measure(
        self,
        newdata: Any,
        *,
        embeddings: Any = None,
        cluster: str | Sequence[str] | Literal[False] | None = None,
        columns: str | Iterable[str] | None = None,
        progress: bool = True,
    ) -> Measurement:
        """Measure these topics in other documents, and estimate the formula's effects there.

        The topics' words and the cleaning are held fixed. No coefficient of this fit is used.

        Parameters
        ----------
        newdata
            A pandas or Dask frame with the text and the formula's columns. Dask's text and scores
            stay on its workers, which return sums over documents with equal covariates.
        embeddings
            As in `transform`. For a Dask frame: an encoder, which the workers run; the name of a
            column of vectors; or a Dask series, frame or array with the same partitions.
        cluster
            One or two columns that group dependent documents; False for none. By default the
            fit's. So are the strata, if the new data have that column.
        columns
            A Dask frame's other columns of strings to keep, for ``by=``. Numbers, dates and
            categoricals are always kept, as is every column of a pandas frame.
        progress
            Whether long work shows a bar.

        Returns
        -------
        Measurement
            Has ``doc_topics``, ``nobs``, ``dropped``, ``summary()``, ``avg_comparisons()``,
            ``avg_slopes()`` and ``avg_predictions()``.
        """
        progress = check_flag("progress", progress)
        return Measurement(measure(self._fit, newdata, embeddings, cluster, columns, progress))
