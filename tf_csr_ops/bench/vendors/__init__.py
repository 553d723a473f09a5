"""Vendors' libraries that have no suitable Python binding, called directly."""
