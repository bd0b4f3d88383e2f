"""One reader for each file format. A new one is listed in `opening`, and gives `contents`."""
