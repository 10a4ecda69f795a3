"""Batches, negatives, losses, row-sparse optimisers, the pmap update and the loop."""
