"""Pure maths of one triple: the `Scorer` record, its parts, and the named models."""
