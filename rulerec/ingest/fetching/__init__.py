"""Fetches from a SPARQL endpoint the part of its graph that is about a catalogue."""
