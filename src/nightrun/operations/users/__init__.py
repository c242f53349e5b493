"""Who may come in over HTTP, and how they prove who they are."""
