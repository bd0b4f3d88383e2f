"""Running a user's pipeline: making its mocks, giving it a process of its own, and timing it."""
