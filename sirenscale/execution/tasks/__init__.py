"""What a worker does: simulate, infer and write one chunk of the cube."""
