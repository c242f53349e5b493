"""What `apply` has put in force."""
