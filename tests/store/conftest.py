from execution.conftest import small_chunks, store  # noqa: F401
