"""Ways of turning a captioner's probabilities into sentences. Importing one registers it."""

from densecap.models.decoding import consensus, search

__all__ = ["consensus", "search"]
