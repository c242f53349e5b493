"""Deleting, checking, shrinking, saving and restoring."""
