"""Reading files of any format into a Cluster or a Snapshot."""
