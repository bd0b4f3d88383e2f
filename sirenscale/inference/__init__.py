"""From events and a catalogue to posteriors of H0: likelihoods, marginalising and summaries.

`inference.Inference` takes any `likelihood.Likelihood`. Each kind of event has a folder of its own.
"""
