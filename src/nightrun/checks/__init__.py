"""What is wrong with a definition: by itself, beside the others, and on this machine. `review` runs them all."""
