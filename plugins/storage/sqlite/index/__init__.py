"""The index in an SQLite file of its own: FTS5 for words, sqlite-vec for vectors, and a table of links."""
