"""One model, fitted to one fold and scored on what was held out."""

import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from benchmarks.paper.author_topic import AuthorTopic
from benchmarks.paper.corpora import Experiment, levels_of, number
from benchmarks.paper.gibbs import Floats, Settings
from benchmarks.paper.topics_over_time import TopicsOverTime
from dmrformula import Prior, Sampling, dmr
from dmrformula._analysis.heldout import split_halves

MODELS = ("lda", "baseline", "dmr", "default")
DRAWS = 1000  # shares drawn for a document's empirical likelihood
SEQUENCES = 100  # topic sequences whose counts the paper adds up to rank candidates

Scores = dict[str, Any]


def run(
    experiment: Experiment, model: str, fold: int, start: int, n_topics: int, cores: int
) -> Scores:
    """Perplexity, empirical log likelihood per token, the fit's CPU seconds, and any ranks."""
    train, test = experiment.split(fold)
    seed = 1000 * fold + start
    if model == "baseline":
        return _run_baseline(experiment, train, test, n_topics, seed)
    formula = "tokens ~ 1" if model == "lda" else experiment.formula
    settings = {} if model == "default" else {"prior": Prior.paper(), "sampling": Sampling.paper()}
    began = time.process_time()
    fit = dmr(formula, train, n_topics=n_topics, cores=cores, progress=False, rng=seed, **settings)
    seconds = time.process_time() - began
    empirical = fit.evaluate(test, method="empirical", draws=DRAWS, rng=seed)
    scores = {
        "perplexity": fit.evaluate(test, rng=seed).perplexity,
        "empirical": empirical.loglik / empirical.n_tokens,
        "seconds": seconds,
    }
    if model == "lda" or experiment.name == "dates":
        return scores
    feature = experiment.feature
    ranked = fit.rank_levels(feature, test, rng=seed)
    anonymous = test.assign(**{feature: [[]] * len(test)})
    prior = fit.predict(anonymous, kind="alpha").to_numpy()[0]
    counts = _counts(fit.transform(anonymous, rng=seed).to_numpy(), prior, test)
    candidates = fit.predict({feature: [[level] for level in ranked]}, kind="alpha").to_numpy()
    summed = _score_candidates(SEQUENCES * counts, candidates, list(ranked))
    return scores | _ranks(ranked, summed, test[feature])


def _run_baseline(
    experiment: Experiment, train: pd.DataFrame, test: pd.DataFrame, n_topics: int, seed: int
) -> Scores:
    vocabulary, feature = levels_of(train["tokens"]), experiment.feature
    corpus, held_out = (number(rows["tokens"], vocabulary) for rows in (train, test))
    if experiment.name == "dates":
        kind, known, new = TopicsOverTime, train[feature].to_numpy(), test[feature].to_numpy()
    else:
        labels = levels_of(train[feature])
        kind, known, new = (
            AuthorTopic,
            number(train[feature], labels),
            number(test[feature], labels),
        )
    began = time.process_time()
    model = kind.fit(corpus, known, Settings(n_topics), np.random.default_rng(seed))
    seconds = time.process_time() - began

    rng = np.random.default_rng([seed, 1])
    observed, scored = split_halves(held_out)
    completed = scored.counts().multiply(np.log(model.infer_shares(observed, new, rng) @ model.phi))
    empirical = sum(
        logsumexp(np.log(model.simulate_shares(new, d, DRAWS, rng) @ model.phi[:, words]).sum(1))
        - np.log(DRAWS)
        for d, words in enumerate(np.split(held_out.words, held_out.starts[1:-1]))
    )
    scores = {
        "perplexity": np.exp(-completed.sum() / scored.n_tokens),
        "empirical": empirical / held_out.n_tokens,
        "seconds": seconds,
    }
    if kind is TopicsOverTime:
        return scores
    # With flat densities, Topics over Time is LDA, which reads the words without their authors.
    lda = TopicsOverTime(model.phi, model.alpha, np.ones((2, n_topics)))
    counts = _counts(lda.infer_shares(held_out, np.full(len(test), 0.5), rng), model.alpha, test)
    candidates = model.counts + model.alpha
    mean, summed = (_score_candidates(n * counts, candidates, labels) for n in (1, SEQUENCES))
    return scores | _ranks(mean, summed, test[feature])


def _counts(shares: Floats, alpha: Floats, rows: pd.DataFrame) -> Floats:
    """The mean topic counts behind posterior mean shares."""
    lengths = rows["tokens"].map(len).to_numpy()
    return np.maximum(shares * (lengths[:, None] + alpha.sum()) - alpha, 0)


def _score_candidates(counts: Floats, alpha: Floats, labels: list[str]) -> pd.DataFrame:
    """The log Dirichlet-multinomial probability of each row of `counts` under each of `alpha`."""
    total = alpha.sum(axis=1)
    constant = gammaln(total) - gammaln(alpha).sum(axis=1)
    rows = [gammaln(alpha + n).sum(axis=1) - gammaln(total + n.sum()) + constant for n in counts]
    return pd.DataFrame(rows, columns=labels)


def _ranks(mean: pd.DataFrame, summed: pd.DataFrame, truth: pd.Series) -> Scores:
    """Where each true label stands among the candidates, by mean and by summed counts."""
    rows = [d for d, labels in enumerate(truth) for _ in labels]
    columns = mean.columns.get_indexer([label for labels in truth for label in labels])
    return {"candidates": mean.shape[1]} | {
        name: scores.rank(axis=1, ascending=False).to_numpy()[rows, columns].tolist()
        for name, scores in (("ranks", mean), ("summed_ranks", summed))
    }
