"""Check, apply, edit and look at what job files define."""
