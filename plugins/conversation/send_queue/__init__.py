"""The outbox, sent in order and at a pace for each chat."""
