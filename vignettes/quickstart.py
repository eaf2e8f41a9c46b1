"""What do presidents talk about, by party and year? Needs the `examples` extra."""

from dmrformula import datasets, dmr

paragraphs = datasets.load_sotu(since=2001)

# Paragraphs of one speech are not independent, so errors are clustered by speech.
fit = dmr("text ~ party + year", paragraphs, n_topics=8, max_df=0.1, cluster="speech", rng=1)
print(fit.summary())
