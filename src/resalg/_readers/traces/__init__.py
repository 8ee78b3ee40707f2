"""Traces of jobs: the Standard Workload Format, Slurm's accounting, and tables."""
