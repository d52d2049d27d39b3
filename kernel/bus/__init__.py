"""The bus's back ends."""
