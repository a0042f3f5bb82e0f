"""Lifecycle, credentials, HTTP and pages."""
