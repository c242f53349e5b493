"""The rules of activity trees."""
