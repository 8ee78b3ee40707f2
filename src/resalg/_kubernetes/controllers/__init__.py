"""Kubernetes's controllers, as far as they decide whether a change ends well."""
