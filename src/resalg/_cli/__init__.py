"""The `resalg` command."""
