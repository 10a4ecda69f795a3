"""Knowledge-graph embeddings in JAX."""
