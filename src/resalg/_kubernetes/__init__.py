"""All that knows of Kubernetes: its objects, its admission and its words."""
