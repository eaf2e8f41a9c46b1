"""Studies that refit a model many times."""
