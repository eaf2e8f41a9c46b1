"""Starts, chains, seeds, threads and progress, for any model."""
