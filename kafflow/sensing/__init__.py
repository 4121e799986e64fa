"""The mathematics of forecasting, detection and gap filling. No input or output."""
