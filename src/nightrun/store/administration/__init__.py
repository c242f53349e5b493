"""The system's own state, its instances and its users."""
