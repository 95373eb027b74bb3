"""Spreads a run over the workers of a Dask cluster. Only `connection` and `local` import Dask."""
