# %% [markdown]
# # Parties and time in the State of the Union
#
# Do Democratic and Republican presidents spend their address on different subjects, once we allow
# for when they spoke? Each paragraph from 1982 to 2024 is a document. The texts come from The
# American Presidency Project, through the `examples` extra.

# %%
from dmrformula import Sampling, datasets, dmr

paragraphs = datasets.load_sotu(since=1982).query("year <= 2024")
paragraphs.groupby("party")[["president", "speech", "text"]].nunique()

# %% [markdown]
# ## Fit
#
# There are thousands of paragraphs but only 37 speeches, and party changes only between speeches.
# `cluster="speech"` makes the errors reflect that. `s(year)` is a smooth curve in time, and
# `max_df=0.1` removes words such as "America" that are in over a tenth of the paragraphs.

# %%
fit = dmr(
    "text ~ party + s(year, df=4)",
    paragraphs,
    n_topics=7,
    max_df=0.1,
    cluster="speech",
    sampling=Sampling(sweeps=600, chains=2, draws=3000),
    rng=1,
)
fit.plot_topics()

# %% [markdown]
# ## Read the topics, then name them
#
# Most topics are areas of policy; one is the ceremony of greetings and thanks. Top words can
# mislead, so read a topic's paragraphs before naming it. A topic's number can change with the
# seed, so we find each one by a word.

# %%
anchors = {
    "schools": "education",
    "iraq": "war and peace",
    "energy": "jobs and energy",
    "thank": "ceremony",
}
fit = fit.rename_topics({fit.topic_words[word].idxmax(): name for word, name in anchors.items()})
for text in fit.top_documents("education", n=2)["text"]:
    print(text[:300], "...\n")

# %% [markdown]
# ## Party
#
# The effect is the change in a topic's share of a paragraph when the party goes from Democratic
# to Republican and the year stays as it is. Seven topics and two variables make 14 tests,
# so we adjust the p-values.

# %%
summary = fit.summary(terms="party", adjust="holm")
summary.tables["effects"]

# %%
fit.plot_effects("party")

# %% [markdown]
# Republicans give more of their speeches to war and peace, and to ceremony. Democrats give more
# to education, and to jobs and energy. The effects sum to zero, since more of one topic is less
# of another.
#
# ## Time

# %%
fit.plot_predictions("year", topics=list(anchors.values()))

# %% [markdown]
# Education peaks in the 1990s, and war and peace in the years after 2001. Jobs and energy are
# highest after the financial crisis, and ceremony at the very end.
#
# ## How far to trust it

# %%
fit.diagnostics().round(2)

# %% [markdown]
# R-hat near 1 says that the chains agree. `stability` says whether separate searches found the
# same topic; lean less on a topic where it is low.
#
# These are descriptions, not causes: the Republican years include September 11. And the speeches
# come from only seven presidents. A claim about parties in general needs `cluster="president"`,
# which gives wider intervals.
#
# ## For the paper

# %%
with open("party_effects.tex", "w", encoding="utf-8") as file:
    file.write(summary.tables["effects"].as_latex())
fit.report("state_of_the_union.html", title="Parties and time in the State of the Union")
