"""DMR behind the model interface."""

from typing import ClassVar

import numpy as np
from scipy.special import softmax

from dmrformula._formula.design import Design
from dmrformula._formula.response import Response
from dmrformula._kernels.dirichlet import LOG_ALPHA_LIMIT
from dmrformula._models.estimates import Estimates, Floats, Uncertainty, centred_with_mean
from dmrformula._models.interface import ChainBytes
from dmrformula._models.partition import choose_partition, choose_search_partition
from dmrformula._models.prevalence.dmr.chain import DMRSampler
from dmrformula._models.prevalence.dmr.regression import GroupedDesign
from dmrformula._models.prevalence.dmr.shares import DirichletPrior, mean_softmax
from dmrformula._settings import Prior, Sampling, Schedule
from dmrformula._text.corpus import Corpus

_DEFAULT_TOPICS, _PREDICTION_DRAWS = 10, 200


class DMR:
    """See `interface.Model`."""

    name = "dmr"
    title = "Dirichlet-multinomial regression"
    cited_as = "a Dirichlet-multinomial regression topic model (Mimno and McCallum, 2008)"
    reference = (
        "Mimno, D. and McCallum, A. (2008). Topic models conditioned on arbitrary features with "
        "Dirichlet-multinomial regression. Uncertainty in Artificial Intelligence 24, 411-418."
    )
    prior_wording = (
        "Coefficients had normal priors with mean 0 and variance {variance:g} for slopes and "
        "{intercept_variance:g} for intercepts"
    )
    coefficient_name = "lambda"
    coefficient_meaning = "log of the topic's Dirichlet weight"
    summary_tables: ClassVar[tuple[str, ...]] = ("topics", "effects", "coefficients")
    constants: ClassVar[dict[str, float]] = {}
    trace_dims: ClassVar[dict[str, tuple[str, ...]]] = {"topic_share": ("topic",), "beta": ()}
    most_chains, takes_em = 16, True
    chain_bytes = ChainBytes(working=24, kept=8, search=220, hessian=56)

    def check(self, prior: Prior, sampling: Sampling, has_outcome: bool) -> None:
        if has_outcome and (sampling.draws == 0 or sampling.chains == 1):
            raise ValueError(
                "outcome= needs draws from at least two chains, since each holds out the outcomes "
                "on which it is judged. Leave chains=1 and draws=0 out of Sampling."
            )

    def planned_topics(self, n_topics: int | None, n_keyword_topics: int = 0) -> int:
        return n_topics or n_keyword_topics + _DEFAULT_TOPICS

    def adjust(self, defaults: Schedule) -> Schedule:
        return defaults

    def sampler(
        self,
        corpus: Corpus,
        design: Design,
        n_topics: int | None,
        prior: Prior,
        response: Response | None = None,
    ) -> DMRSampler:
        n_topics = self.planned_topics(n_topics, corpus.n_keyword_topics)
        partition = choose_partition(corpus, n_topics)
        covariates = GroupedDesign.of(design, prior, corpus.all_lengths, shards=partition.parts)
        search_partition = choose_search_partition(corpus, partition, n_topics)
        return DMRSampler(partition, covariates, n_topics, prior, search_partition, response)

    def expected_shares(
        self, estimates: Estimates, uncertainty: Uncertainty, design: Design
    ) -> Floats:
        return mean_softmax(
            design, estimates.coef, uncertainty.coefficient_draws(_PREDICTION_DRAWS)
        )

    def alpha(self, estimates: Estimates, design: Design) -> Floats:
        return np.exp(np.clip(design.predictor(estimates.coef), -LOG_ALPHA_LIMIT, LOG_ALPHA_LIMIT))

    def identified(self, coef: Floats) -> Floats:
        return coef - coef.mean(axis=-1, keepdims=True)

    def relative(self, coef: Floats) -> Floats:
        return centred_with_mean(coef)

    def share_prior(self, estimates: Estimates, design: Design) -> DirichletPrior:
        alpha = self.alpha(estimates, design)
        if "typical_prior" in estimates.means:
            # Where chains differ, the mean coefficients do not give the mean shares. An outcome's
            # coefficients would turn that gap into a shift of every prediction.
            logs, shares = estimates.means["typical_prior"]
            alpha *= shares / softmax(logs)
        return DirichletPrior(alpha)
