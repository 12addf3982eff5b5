"""Reads RDF: documents through rdflib, and dumps of any size as a stream."""

from rulerec.ingest.readers.rdf.knowledge import from_rdflib, read_rdf

__all__ = ["from_rdflib", "read_rdf"]
