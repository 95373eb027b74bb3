"""Continuous-time Markov chains. Nothing here subtracts probabilities, so the smallest keep all their digits."""
