# %% [markdown]
# # A whole study, from a CSV file to the manuscript
#
# Do Democratic and Republican presidents spend the State of the Union on different subjects, once
# we allow for when they spoke? The texts are from The American Presidency Project. To follow along,
# install the `examples` extra, and `maketables` for Word.
#
# ## Read the file
#
# It needs one row for each document, here a paragraph, with its text and covariates.

# %%
from pathlib import Path

import pandas as pd
from maketables import ETable

from dmrformula import datasets, dmr, robustness

# This stands in for your own file.
datasets.load_sotu(since=1982).query("year <= 2024").to_csv("paragraphs.csv", index=False)

paragraphs = pd.read_csv("paragraphs.csv")
paragraphs.groupby("party")[["president", "speech", "text"]].nunique()

# %% [markdown]
# ## Fit
#
# Party changes only between the 37 speeches, so the errors must not count thousands of paragraphs
# as independent. Seven topics give a coarse view; [compare a few numbers](choosing.md) in your own
# study.

# %%
fit = dmr(
    "text ~ party + s(year, df=4)",  # s() is a smooth curve
    paragraphs,
    n_topics=7,
    phrases="auto",  # "health care" becomes one word
    max_df=0.1,  # leave out words that are in over a tenth of the paragraphs
    cluster="speech",
    rng=1,
)
fit.summary().tables["topics"]

# %% [markdown]
# There is no warning, so the chains have [settled](dmr.md#convergence), and no topic is marked
# unstable.
#
# ## Read the topics, then name them
#
# A topic's number can change with the data or the seed, so we find each by a word. Top words can
# mislead: read some paragraphs of every topic before you trust its name.

# %%
names = {
    "values": "Values",
    "tax": "Taxes and benefits",
    "iraq": "War and peace",
    "energy": "Jobs and energy",
    "schools": "Education",
    "senate": "Law and Congress",
    "thank": "Guests and thanks",
}
fit = fit.rename_topics({fit.topic_words[word].idxmax(): name for word, name in names.items()})
for row in fit.top_documents("Education", n=1, by="party", columns="year").itertuples():
    print(f"{row.party}, {row.year}: {row.text[:140]} ...")

# %% [markdown]
# ## The table
#
# An effect is the change in a topic's share of a paragraph when the party changes and the year
# stays as it is. Seven topics make seven tests, so we adjust the p-values.

# %%
table = fit.summary(terms="party", adjust="holm").tables["effects"]
table

# %% [markdown]
# Republicans give more of a speech to war and peace, and to guests and thanks. Democrats give more
# to education and, on weaker evidence, to jobs and to taxes and benefits. The effects sum to zero,
# since more of one topic is less of another.
#
# These are descriptions, not causes: the Republican years include September 11. And there are only
# seven presidents. A claim about the parties in general needs `cluster="president"`.
#
# ## The figure

# %%
shown = ["War and peace", "Education", "Jobs and energy", "Guests and thanks"]
fit.plot_predictions("year", topics=shown).savefig("trends.pdf")

# %% [markdown]
# Education peaks towards 2000, and war and peace in the years after 2001. Jobs and energy are
# highest after the financial crisis, and guests and thanks at the very end.
#
# ## The methods paragraph
#
# It says what this fit did, and is followed by its references.

# %%
methods = fit.methods()
print(methods.split("\n")[0])

# %% [markdown]
# ## The files
#
# In LaTeX, load `booktabs` and `longtable`, and write `\input{effects}`. The report is one offline
# page for co-authors, and `load("study.nc")` gives the fit back.

# %%
latex = table.as_latex(caption="Party and the subjects of the address", label="tab:party")
Path("effects.tex").write_text(latex, encoding="utf-8")
Path("methods.txt").write_text(methods, encoding="utf-8")

columns = fit.to_list(effects=True, terms="party", adjust="holm")
word = ETable(columns, signif_code=[0.001, 0.01, 0.05])
word.save(type="docx", file_name="./effects.docx", replace=True)

fit.report("study.html", title="Parties in the State of the Union", by="party", columns="year")
fit.save("study.nc", include_text=True)

# %% [markdown]
# ## The appendix
#
# A referee will ask whether the effects depend on the seed, the start or the number of topics. This
# makes five more fits.

# %%
checks = robustness(fit, paragraphs, "party")
checks.summary()

# %% [markdown]
# Seeds hardly move the effects. The significant ones hold wherever their topic is found, but their
# sizes depend on the number of topics.
#
# For other questions, see [Which call do I need?](which-call.md)
