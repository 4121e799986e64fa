"""The mathematics of equalizers and radio models. No input or output."""
