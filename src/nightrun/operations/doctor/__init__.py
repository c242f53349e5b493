"""Whether a home is fit for the night."""
