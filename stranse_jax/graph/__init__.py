"""Labels and ids on the host: reading, vocabularies, splits and statistics. No JAX."""
