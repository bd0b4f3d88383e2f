"""Choosing the columns and rows that a study uses, in the same way for every format."""
