"""From events and a catalogue to posteriors of H0: the likelihoods and their integrals."""
