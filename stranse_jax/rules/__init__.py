"""What the graph itself says: rules counted on train, the reranker that weighs them, and reasons."""
