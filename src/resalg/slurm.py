"""Replay a Slurm cluster's jobs under its own scheduler, and ask what a change would do."""

from resalg._slurm.calls import read_site, replay
from resalg._slurm.site import Site
from resalg._slurm.studies import Study

__all__ = ["Site", "Study", "read_site", "replay"]
