"""Checks that need this machine's programs and files, before anything is saved."""
