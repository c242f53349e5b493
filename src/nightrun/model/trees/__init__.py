"""Activity trees as plain data."""
