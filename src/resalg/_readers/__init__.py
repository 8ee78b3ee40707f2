"""Sources, and the readers that turn each format into records for one loader."""
