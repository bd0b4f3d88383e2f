"""The report: one HTML page that tells what a cube shows, and needs no network."""
