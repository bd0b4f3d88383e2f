"""Galaxy catalogue files, and the lines of sight cut from them."""
