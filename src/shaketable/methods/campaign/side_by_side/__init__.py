"""Puts the configurations of a campaign side by side, for `matrix` and for `report` with several runs."""

from shaketable.methods.campaign.side_by_side.report import Comparison, compare_stored, matrix_in, write_comparison

__all__ = ["Comparison", "compare_stored", "matrix_in", "write_comparison"]
