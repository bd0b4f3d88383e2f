"""A survey on the sky, as observing runs need it: the true hosts, and the analyst's hosts.

The simulator asks `TrueHosts` for hosts, and the likelihood asks `HostDensity` for their weight
towards an event. This folder provides both, at a cost that does not grow with the catalogue.
"""
