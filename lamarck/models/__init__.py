"""Providers behind one callable, from a request to a reply."""
