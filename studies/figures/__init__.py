"""The result figures of both papers, and of the studies beyond them, from the bundled studies."""
