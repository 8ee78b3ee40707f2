"""Drains, failures, and the agents that can go."""
