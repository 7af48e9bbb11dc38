"""A run's settings: their schema, and how experiments and overrides are composed into them."""
