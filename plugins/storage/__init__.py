"""Stores and indexes."""
