"""The Python client: the operations as methods, on a database or over HTTP."""
