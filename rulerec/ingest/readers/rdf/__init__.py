"""Reads RDF: documents through rdflib, and dumps of any size as a stream."""

from rulerec.ingest.readers.rdf.knowledge import read_rdf

__all__ = ["read_rdf"]
