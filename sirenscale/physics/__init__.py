"""The model and its numerics. NumPy arrays in, NumPy arrays out."""
