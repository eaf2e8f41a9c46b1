"""The three experiments of Mimno and McCallum (2008), with the baselines that they need."""
