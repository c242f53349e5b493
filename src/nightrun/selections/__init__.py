"""Selections: which values of a field a program works on, in Python and as SQL."""
