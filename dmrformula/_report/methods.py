"""A methods paragraph that states how a fit was made."""

from dataclasses import asdict

import numpy as np

from dmrformula._effects.tables import Effects
from dmrformula._engine.convergence import LEAST_RELIABILITY, MOST_SEED_ERROR
from dmrformula._engine.fit import Fit
from dmrformula._engine.mixing import rhat
from dmrformula._engine.word_priors import keyword_weight
from dmrformula._escaping import one_line
from dmrformula._messages import count, listing
from dmrformula._report.header import grouping, merge_notes
from dmrformula._statistics.groups import Groups
from dmrformula._text import collocations
from dmrformula._text.embeddings.landmarks import WHITENING

_ESTIMATOR = (
    "Effects on topic shares were estimated by a fractional multinomial logit on the covariates, "
    "and averaged over documents. Its outcomes were the documents' posterior mean shares, with the "
    "shrinkage towards their prior undone."
)
_MIXED = 1.05  # an R-hat
_LAWS = {"gaussian": "linear", "binomial": "logistic", "poisson": "negative binomial"}
_STARTS = {
    "factors": "a non-negative factorisation of the counts (Boutsidis and Gallopoulos, 2008)",
    "random": "random starts",
}
# A work is listed if the paragraph cites it.
_REFERENCES = {
    "Bell and McCaffrey, 2002": "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in "
    "standard errors for linear regression with multi-stage samples. Survey Methodology 28(2), "
    "169-181.",
    "Blei and McAuliffe, 2007": "Blei, D. M. and McAuliffe, J. D. (2007). Supervised topic models. "
    "Advances in Neural Information Processing Systems 20.",
    "Boutsidis and Gallopoulos, 2008": "Boutsidis, C. and Gallopoulos, E. (2008). SVD based "
    "initialization: A head start for nonnegative matrix factorization. Pattern Recognition "
    "41(4), 1350-1362.",
    "Dhillon and Modha, 2001": "Dhillon, I. S. and Modha, D. S. (2001). Concept decompositions for "
    "large sparse text data using clustering. Machine Learning 42, 143-175.",
    "Mimno et al., 2009": "Mimno, D., Wallach, H. M., Naradowsky, J., Smith, D. A. and McCallum, "
    "A. (2009). Polylingual topic models. Empirical Methods in Natural Language Processing, "
    "880-889.",
    "Roberts, Stewart and Tingley, 2019": "Roberts, M. E., Stewart, B. M. and Tingley, D. (2019). "
    "stm: An R package for structural topic models. Journal of Statistical Software 91(2).",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, "
    "P.-C. (2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16(2), 667-718.",
}


def text(fit: Fit, effects: Effects) -> str:
    body = paragraph(fit, effects)
    return "\n\n".join(map(one_line, [body, "References", *references(fit, body)]))


def paragraph(fit: Fit, effects: Effects) -> str:
    return " ".join([*fitting(fit), *_intervals(fit, effects), software(fit)])


def fitting(fit: Fit, on_topics: bool = True) -> list[str]:
    """How the topics came about, and if the effects are `on_topics`, what that means for them."""
    labels = "Topics are labelled by their FREX words (Roberts, Stewart and Tingley, 2019)."
    return [
        *_data(fit, on_topics),
        *_model(fit.unmerged()),
        *_sampling(fit, on_topics),
        *merge_notes(fit),
        labels,
    ]


def sandwich(groups: Groups) -> str:
    if not (how := grouping(groups, counted=True)):
        return "HC2 sandwich errors"
    kind = "CR2" if groups.strata is None else "linearisation"
    return (
        f"HC2 sandwich errors scaled by a design effect, the ratio of the {kind} variance, {how}, "
        "to the HC2 variance"
    )


def references(fit: Fit, paragraph: str) -> list[str]:
    cited = [reference for key, reference in _REFERENCES.items() if key in paragraph]
    cited += [collocations.REFERENCE] * fit.text.encoder.recipe.finds_phrases
    return sorted([fit.model.reference, *cited])


def settings(fit: Fit) -> list[tuple[str, str]]:
    """Every choice as it was applied, with defaults resolved."""
    recipe, prior = fit.text.encoder.recipe, fit.settings.prior
    clusters = [each.name for each in fit.data.groups.clusters]
    chosen = fit.unmerged().estimates.asked_topics
    return [
        ("formula", fit.data.encoder.formula),
        ("model", fit.model.title),
        ("n_topics", str(chosen)),
        ("stop_words", recipe.stop_language or ", ".join(recipe.stop_words) or "None"),
        ("min_df", str(recipe.min_documents)),
        ("max_df", str(recipe.max_documents or 1.0)),
        ("stem", str(recipe.stem)),
        ("phrases", str(recipe.phrases and list(recipe.phrases))),
        ("keywords", str(_keywords(fit) or None)),
        ("content", str(getattr(fit.data.content, "name", None))),
        *[("embeddings", x.describe_encoder()) for x in [fit.text.encoder.landmarks] if x],
        *(
            pair
            for parts in filter(None, [fit.outcome])
            for pair in [("outcome", parts.rows.encoder.formula), ("family", parts.family)]
        ),
        ("cluster", str(clusters[0] if len(clusters) == 1 else clusters or None)),
        ("strata", str(getattr(fit.data.groups.strata, "name", None))),
        ("prior", repr(prior)),
        *((name, f"{value:g}") for name, value in fit.settings.constants.items()),
        ("sampling", repr(fit.settings.sampling)),
        *(("then", f"extend({draws})") for draws in fit.settings.extensions),
        ("rng", str(fit.settings.seed)),
        (
            "versions",
            ", ".join(f"{name} {number}" for name, number in fit.settings.versions.items()),
        ),
    ]


def _data(fit: Fit, on_topics: bool) -> list[str]:
    size = f"We analysed {count(len(fit.data.index), 'document')}"
    if len(reasons := fit.data.dropped["reason"].astype(str).value_counts(sort=False)):
        why = "; ".join(f"{reason}: {n:,}" for reason, n in reasons.items()).replace("`", "")
        size += f", after leaving out {count(len(fit.data.dropped), 'row')} ({why})"
    sentences = [f"{size}.", fit.text.encoder.describe(), *_embeddings(fit)]
    if (copies := fit.data.groups.copies) is not None:
        sentences.append(
            f"Some documents were copies of others, and the topics were fitted to the "
            f"{copies.max() + 1:,} distinct ones."
        )
    if on_topics and (empty := int((fit.text.all_lengths == 0).sum())):
        what = "no words left" if fit.text.encoder.landmarks is None else "no text"
        sentences.append(f"No effect rests on the {count(empty, 'document')} with {what}.")
    return sentences


def _embeddings(fit: Fit) -> list[str]:
    if (landmarks := fit.text.encoder.landmarks) is None:
        return []
    encoder = landmarks.name or "[name your encoder]"
    return [
        f"Each text was also encoded by {encoder} as a vector of {landmarks.mean.size:,} numbers.",
        f"In the unit vectors' first {landmarks.centres.shape[1]} principal components, each "
        f"divided by its standard deviation to the power {WHITENING}, spherical k-means (Dhillon "
        f"and Modha, 2001) found {len(landmarks.centres):,} centres, or landmarks.",
        f"A document's {landmarks.nearest} nearest landmarks were its tokens in a second "
        "vocabulary, over which each topic had a distribution of its own (Mimno et al., 2009).",
    ]


def _intervals(fit: Fit, effects: Effects) -> list[str]:
    has_effects, errors = not effects.defaults(0.05)[0].empty, effects.mc_errors()
    if not fit.uncertainty.has_errors:
        return [_ESTIMATOR.partition(", with the")[0] + "."] * has_effects
    sentences = [_ESTIMATOR] * has_effects
    if has_effects:
        sentences.append(
            f"Their standard errors are {sandwich(fit.data.groups)}; the topics' posterior "
            "variance and the Monte Carlo error are added, and intervals use t quantiles (Bell and "
            "McCaffrey, 2002)."
        )
        if random := [t.group for t in fit.data.design.terms if t.prior == "random"]:
            sentences.append(f"They include the variance between levels of {', '.join(random)}.")
    if errors.notna().any():
        sentences.append(
            "The Monte Carlo error of the effects, within and between chains, was at most "
            f"{errors.max():.2f} of their standard error."
        )
    return [*sentences, "Intervals are conditional on the topics found."]


def software(fit: Fit) -> str:
    versions = dict(fit.settings.versions)
    own = f"dmrformula {versions.pop('dmrformula')}"
    others = ", ".join(f"{name} {number}" for name, number in versions.items())
    return f"We used {own} with the random seed {fit.settings.seed}. It ran on {others}."


def _model(fit: Fit) -> list[str]:
    model, estimates, prior = fit.model, fit.estimates, fit.settings.prior
    topics = count(estimates.n_named, "topic")
    topics += ", a number found from the data" * (estimates.asked_topics is None)
    scale = "centred and scaled covariates" if prior.standardize else "the covariates as given"
    beta = {"asymmetric": "learnt for each word", "symmetric": "learnt as one value for all words"}
    return [
        f"We fitted {model.cited_as} with the formula {fit.data.encoder.formula} and {topics}.",
        *filter(None, [fit.settings.search]),
        f"{model.prior_wording.format(**asdict(prior), **fit.settings.constants)}, on {scale}.",
        *(
            f"The {term.stop - term.start:,} levels of {term.group} had normal random "
            "effects on each topic, whose variance was learnt."
            for term in fit.data.design.random_terms
        ),
        "The Dirichlet prior on topics' words was "
        f"{beta.get(prior.beta, f'fixed at {prior.beta}')}.",  # type: ignore[arg-type]
        *_word_priors(fit),
        *_outcome(fit),
    ]


def _outcome(fit: Fit) -> list[str]:
    if (parts := fit.outcome) is None:
        return []
    return [
        f"As in supervised LDA (Blei and McAuliffe, 2007), the topics were sampled together with a "
        f"{_LAWS[parts.family]} regression, {parts.rows.encoder.formula}, which also controlled "
        f"for the topics' covariates. The outcomes were split into {fit.settings.schedule.chains} "
        "folds, and each chain held one out."
    ]


def _keywords(fit: Fit) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for k, entry in fit.keywords():
        lists.setdefault(fit.topic_names[k], []).append(entry.keyword)
    return lists


def _word_priors(fit: Fit) -> list[str]:
    sentences = []
    if lists := _keywords(fit):
        named = "; ".join(f"{name}: {', '.join(own)}" for name, own in lists.items())
        sentences.append(
            f"We gave keywords to {count(len(lists), 'topic')}, and a keyword could take no "
            f"topic but one that listed it ({named})."
        )
    if weight := keyword_weight(fit.text.encoder):
        sentences.append(
            f"Such a topic also had a Dirichlet prior worth {weight} times its tokens, which "
            "followed its wording in the documents with its keywords (weighted by the keywords' "
            "share of each) and was re-estimated as the chains ran."
        )
    if (content := fit.data.content) is not None:
        sentences.append(
            f"Each of the {len(content.cat.categories):,} levels of {content.name} had its own "
            "wording of every topic, with a Dirichlet prior whose weights were the topic's shared "
            "weights times the level's habit of using each word."
        )
    return sentences


def _sampling(fit: Fit, on_topics: bool) -> list[str]:
    plan, convergence = fit.settings.schedule, fit.convergence
    runs = f"{count(plan.starts, 'run')} of {count(plan.sweeps, 'Gibbs sweep')}"
    if plan.starts > 1 and (plan.init == "random" or not plan.draws):
        runs = f"the best of {runs}"
    elif plan.starts > plan.chains:
        runs = f"the best {plan.chains} of {runs}"
    start = _STARTS[plan.init] + ", refined by EM" * bool(plan.em_rounds)
    if plan.init == "factors" and fit.unmerged().estimates.asked_topics is None:
        start = "one run that split and merged topics"
    search = f"Topics were found by {runs} from {start}."
    if not plan.draws:
        points = "all figures" if on_topics else "the topics"
        return [search, f"The posterior was not sampled, so {points} are point estimates."]
    sentences = [
        search,
        f"From there, {count(plan.chains, 'Markov chain')} discarded {count(plan.tune, 'sweep')} "
        f"and kept {count(plan.draws, 'draw')}{' each' * (plan.chains > 1)}"
        f"{', and were pooled equally after matching their topics' * (plan.chains > 1)}.",
    ]
    return [
        *sentences,
        *_agreement(fit),
        *["The chains had not settled."] * (not convergence.settled),
    ]


def _agreement(fit: Fit) -> list[str]:
    """R-hat judges single chains, where all that is reported is their mean."""
    convergence, named = fit.convergence, fit.estimates.n_named
    rhats = rhat(fit.require_draws("R-hat").traces["topic_share"][..., :named])
    if not np.isfinite(rhats).any():
        return []
    reliability, worst = convergence.reliability[:named], np.nanmax(rhats)
    mixing = f"The R-hat (Vehtari et al., 2021) of the topics' mean shares was at most {worst:.2f}."
    if np.isnan(reliability).all():
        return [mixing]
    if worst > _MIXED:
        mixing = (
            "Single chains did not mix fully, as is usual among a topic model's local modes, so we "
            "judged the pooled estimates by the spread between the chains."
        )
    unstable = np.array(fit.topic_names, object)[convergence.unstable].tolist()
    marked = f"{count(len(unstable), 'topic')} ({listing(unstable, 20)})"
    return [
        mixing,
        "The expected correlation of a topic's shares with those from another seed had a median "
        f"of {np.nanmedian(reliability):.2f}, and was at least {np.nanmin(reliability):.2f}.",
        f"We marked {marked if unstable else 'no topic'} as unstable, for a correlation under "
        f"{LEAST_RELIABILITY}, a drift, or a Monte Carlo error of its slopes over "
        f"{MOST_SEED_ERROR:.2f} standard errors.",
    ]
