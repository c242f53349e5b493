"""Reading secrets, and keeping each from the steps that do not name it."""
