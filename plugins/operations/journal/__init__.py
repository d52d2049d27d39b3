"""Turns, as an operator reads them."""
