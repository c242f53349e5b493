"""What a user may ask for, hand to a run, and define."""
