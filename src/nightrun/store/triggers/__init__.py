"""Events, and the watchers and other systems that bring or follow them."""
