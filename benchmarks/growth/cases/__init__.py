"""Uses of each feature, at a size that is given. A case's first line says what the size counts."""
