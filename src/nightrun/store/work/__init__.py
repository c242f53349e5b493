"""Runs: what they do, what they wait for, and how they hang together."""
