"""Generative-engine optimisation: four agents that find, write and tune what models may cite. See docs/geo.md."""
