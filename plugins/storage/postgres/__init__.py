"""The store and the index on PostgreSQL."""
