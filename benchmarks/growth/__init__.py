"""Workload G: every feature through every interface, at two sizes."""
