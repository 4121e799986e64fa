"""Reading and writing tables: CSV and its kin, JSON Lines and Parquet, in files and pipes.

A message names a setting in backticks, which a graph replaces with its option if it has one.
"""
