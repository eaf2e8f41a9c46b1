"""Compiled loops: arrays in, arrays filled. Every kernel releases the GIL."""
