"""Raise and list events, and hand them to the systems that follow this one."""
