"""Facts, daily summaries and searchable history."""
