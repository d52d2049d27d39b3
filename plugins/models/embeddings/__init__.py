"""Small models that write no text: `embeddings` and `reranker`, local or on a server, and `classifier`."""
