# %% [markdown]
# # A survey experiment
#
# Half of a survey's respondents read a story about a factory closing. All then say what comes to
# mind when they think of immigration. Does the story change what they write about?
#
# The answers are simulated, so we know the truth: the story moves 15 percentage points of an
# answer from welcome to jobs, leaves crime alone, and works the same at every age.

# %%
import numpy as np
import pandas as pd

from dmrformula import dmr, permutation_test, split_sample

themes = [
    "jobs wages workers taxes cheap labour unemployment benefits housing compete",
    "crime border illegal police drugs gangs security smuggling laws deport",
    "welcome families hope culture dream refuge neighbours diversity freedom opportunity",
]
vocabularies = [[*theme.split(), "people", "country", "immigrants"] for theme in themes]
expected = {"control": [0.25, 0.30, 0.45], "story": [0.40, 0.30, 0.30]}
rng = np.random.default_rng(1)


def answer(arm):
    shares = rng.dirichlet(2 * np.array(expected[arm]))
    topics = rng.choice(3, size=3 + rng.poisson(9), p=shares)
    return " ".join(rng.choice(vocabularies[topic]) for topic in topics)


survey = pd.DataFrame({"arm": rng.permutation(["control", "story"] * 400)})
survey["age"] = rng.integers(18, 80, len(survey))
survey["answer"] = survey["arm"].map(answer)
survey.head(3)

# %% [markdown]
# ## The effect


# %%
def named(fit):
    """Name each topic after the word that it is most likely to use of these three."""
    return {fit.topic_words[word].idxmax(): word for word in ("jobs", "crime", "welcome")}


fit = dmr("answer ~ arm * age", survey, n_topics=3, rng=1)
fit = fit.rename_topics(named(fit))
fit.summary(terms="arm").tables["effects"]

# %% [markdown]
# The story raises jobs and lowers welcome by similar amounts, and the intervals cover the true 15
# points. The interval for crime covers zero.
#
# ## Does it differ by age?
#
# The formula has the interaction, so the effect can be compared at two ages, and tested.

# %%
fit.plot_effects("arm", newdata={"age": [25, 65]})

# %%
print(f"p = {fit.wald_test('arm:age').pvalue:.2f}")

# %% [markdown]
# The test finds no difference by age, and none was simulated.
#
# ## A permutation test
#
# The topics were learnt with the treatment in the model, so a referee may ask whether the model
# made its own effect. The test shuffles the arms and refits the model, 99 times. The real data
# get the same short refit as each shuffle, which keeps the test exact.

# %%
test = permutation_test("answer ~ arm", survey, variable="arm", n_topics=3, rng=1)
test

# %% [markdown]
# No shuffle comes near the real statistic, so the p-value is the smallest that 99 can give.
#
# ## A split sample
#
# A stricter design finds the topics in one half of the answers, and estimates the effect in the
# other, whose answers are scored without knowing their arm. Read and name the topics before
# looking at any effect.

# %%
split = split_sample("answer ~ arm", survey, n_topics=3, rng=1)
held_out = split.avg_comparisons("arm").replace({"topic": named(split.fit)})
held_out[["topic", "estimate", "conf_low", "conf_high"]].round(3)

# %% [markdown]
# These are proportions, so 0.1 is ten points. The story again moves answers from welcome to jobs.
# The intervals are wider than the full fit's, since they rest on half of the answers.
