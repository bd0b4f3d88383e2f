"""H0 from the sky maps of real events, with the hosts and the selection of an observing run.

Start at `measure.py`. A study of real events has a catalogue and analyses, and no truth.
"""
