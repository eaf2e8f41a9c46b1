"""The topic models, behind the interface in `interface`."""
