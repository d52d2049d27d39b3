"""Tools, and what keeps them in bounds."""
