"""What a waiting run still needs, as far as that takes a look at the database. Nothing here changes anything."""
