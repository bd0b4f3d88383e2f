"""The study file: its schema, its cube, its lines of sight and its random numbers."""
