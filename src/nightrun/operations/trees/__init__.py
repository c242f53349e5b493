"""Activity trees: their runs, job groups and tasks."""
