"""Graph evidence: a term beside a scorer, from the training triples around a query."""
