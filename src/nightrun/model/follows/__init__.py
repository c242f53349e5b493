"""Following other systems' events, as plain data."""
