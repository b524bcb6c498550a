"""Two tables and no store: every univariate statistic, and a verdict for each column."""

from driftloop.pipeline.compare.tables import CompareResult, compare, comparison

__all__ = ["CompareResult", "compare", "comparison"]
