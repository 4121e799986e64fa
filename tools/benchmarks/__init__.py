"""One module for each group of rows. Each defines `rows(quick)`, which yields `Row`s."""
