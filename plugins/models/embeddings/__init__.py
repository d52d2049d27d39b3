"""Models that serve search: `embeddings` and `reranker`, each local or behind an endpoint."""
