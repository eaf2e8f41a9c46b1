"""DCNT behind the model interface."""

from dataclasses import replace
from typing import ClassVar

from dmrformula._formula.design import Design
from dmrformula._formula.response import Response
from dmrformula._models.estimates import Estimates, Floats, Uncertainty
from dmrformula._models.interface import ChainBytes
from dmrformula._models.prevalence.dcnt.chain import DCNTSampler
from dmrformula._models.prevalence.dcnt.features import Features
from dmrformula._models.prevalence.dcnt.layers import Hyperprior
from dmrformula._models.prevalence.dcnt.shares import StickPrior, marginal_shares
from dmrformula._models.prevalence.dcnt.split_merge import lda_sampler
from dmrformula._settings import Prior, Sampling, Schedule
from dmrformula._text.corpus import Corpus

MOST_TOPICS = 200  # the time to draw the loadings grows with the fourth power
_MOST_FOUND, _USUALLY_FOUND = 100, 25
_CHEAP_TOKENS, _MOST_PASSES = 15_000, 5


class DCNT:
    """See `interface.Model`."""

    name = "dcnt"
    title = "Doubly correlated nonparametric topic model"
    cited_as = "a doubly correlated nonparametric topic model (Kim and Sudderth, 2011)"
    reference = (
        "Kim, D. I. and Sudderth, E. B. (2011). The doubly correlated nonparametric topic model. "
        "Advances in Neural Information Processing Systems 24."
    )
    prior_wording = (
        "The sticks' noise precision was at least {least_lambda_v:g}, and where the number of "
        "topics was left open, a prior worth {tail_restraint:g} tokens restrained new ones. "
        "Coefficients had hierarchical normal priors whose variances were learnt"
    )
    coefficient_name = "coef"
    coefficient_meaning = "log-odds of the topic against all later topics"
    summary_tables: ClassVar[tuple[str, ...]] = ("topics", "effects", "pairs", "coefficients")
    constants: ClassVar[dict[str, float]] = {
        "least_lambda_v": Hyperprior.least_lam_v,
        "tail_restraint": Hyperprior.restraint,
    }
    trace_dims: ClassVar[dict[str, tuple[str, ...]]] = {
        "topic_share": ("topic",),
        "beta": (),
        "topic_corr": ("topic", "paired_topic"),
    }
    most_chains, takes_em = 4, False
    chain_bytes = ChainBytes(working=40, kept=32)

    def check(self, prior: Prior, sampling: Sampling, has_outcome: bool) -> None:
        if has_outcome:
            raise ValueError(
                "correlated=True cannot be fitted with an outcome. Use correlated=False, or leave "
                "out outcome= and call regress() on the fit."
            )
        for name in ("variance", "intercept_variance"):
            if getattr(prior, name) != getattr(Prior(), name):
                raise ValueError(
                    f"With correlated=True the coefficients' variances are learnt, so {name} "
                    f"cannot be set. Leave it out of Prior, or use correlated=False."
                )
        if sampling.draws == 0:
            raise ValueError(
                "correlated=True has no point estimate, so it cannot run with draws=0. "
                "For a quick fit use Sampling(chains=1, draws=100), or use correlated=False."
            )

    def planned_topics(self, n_topics: int | None, n_keyword_topics: int = 0) -> int:
        if n_topics is not None and n_topics > MOST_TOPICS:
            raise ValueError(
                f"With correlated=True, n_topics must be from 2 to {MOST_TOPICS}, not {n_topics}. "
                "Use fewer topics, or correlated=False."
            )
        if n_topics is None and n_keyword_topics + _USUALLY_FOUND > MOST_TOPICS:
            raise ValueError(
                f"With correlated=True there are at most {MOST_TOPICS} topics, and "
                f"{n_keyword_topics} have keywords. Set n_topics, or use correlated=False."
            )
        return n_topics or n_keyword_topics + _USUALLY_FOUND

    def adjust(self, defaults: Schedule) -> Schedule:
        """Sampled shares mix more slowly than DMR's collapsed ones."""
        sweeps = defaults.sweeps // 2 if defaults.init == "factors" else defaults.sweeps
        return replace(defaults, sweeps=sweeps, tune=250, draws=3 * defaults.draws // 2)

    def sampler(
        self,
        corpus: Corpus,
        design: Design,
        n_topics: int | None,
        prior: Prior,
        response: Response | None = None,
    ) -> DCNTSampler:
        planned = self.planned_topics(n_topics, corpus.n_keyword_topics)
        lda = lda_sampler(corpus, planned, prior)
        features = Features.of(design, prior.standardize)
        # On a small corpus, more passes cost little beside the Gaussian layers, and mix better.
        cheap = _CHEAP_TOKENS // max(lda.partition.words.size, 1)
        passes = min(1 + cheap, _MOST_PASSES)
        most = n_topics or min(corpus.n_keyword_topics + _MOST_FOUND, MOST_TOPICS)
        return DCNTSampler(lda, features, most, n_topics is None, passes)

    def expected_shares(
        self, estimates: Estimates, uncertainty: Uncertainty, design: Design
    ) -> Floats:
        return marginal_shares(estimates, uncertainty, design)

    def alpha(self, estimates: Estimates, design: Design) -> Floats:
        raise ValueError(
            "With correlated=True, shares have no Dirichlet prior, so there is no alpha. "
            'Use kind="share", or refit with correlated=False.'
        )

    def identified(self, coef: Floats) -> Floats:
        return coef

    def relative(self, coef: Floats) -> Floats:
        raise ValueError(
            f"relative=True does not apply here: a coefficient is the {self.coefficient_meaning}. "
            "Use avg_comparisons() for effects on shares."
        )

    def share_prior(self, estimates: Estimates, design: Design) -> StickPrior:
        return StickPrior.of(estimates, design)
