"""Plots of studies and witnesses. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from betjax.plots.studies import power_curves, stopping_times, wealth_fan
from betjax.plots.witnesses import witness

__all__ = ["power_curves", "stopping_times", "wealth_fan", "witness"]
