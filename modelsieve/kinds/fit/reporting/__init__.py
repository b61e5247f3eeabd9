"""This package puts a finished fit into sentences, tables and charts."""
