"""Activity trees."""
