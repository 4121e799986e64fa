"""A block, a filter and a kernel for kafflow, from a package of their own."""
