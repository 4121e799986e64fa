"""Filters as estimators of other libraries. Each module needs the extra of its name."""
