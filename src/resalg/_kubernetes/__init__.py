"""Kubernetes objects, translated into agents and tasks."""
