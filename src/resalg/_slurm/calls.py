"""The calls of `resalg.slurm`, which check their arguments."""

from collections.abc import Mapping
from typing import Any

from resalg._api.trace import Trace
from resalg._errors import ParseError, ResourceError, wrong_type
from resalg._ledger import whole_number
from resalg._readers.sources import Source, faults_at, load, name_of
from resalg._slurm.files import SiteFiles
from resalg._slurm.replays import as_submitted
from resalg._slurm.site import Model, Site, model_of
from resalg._slurm.studies import AS_IT_IS, RUNS, Study, study_of

_MOST_RUNS = 1000


def read_site(*sources: Source) -> Site:
    """A Site from slurm.conf, and from what `sacctmgr -P show` prints of its associations and QOS.

    What `scontrol show node` prints may be given too, to leave out the nodes that are drained.
    """
    files = SiteFiles()
    for source in sources:
        with faults_at(name_of(source)):
            if not files.take(load(source)):
                raise ParseError("this is not slurm.conf, nor what sacctmgr or scontrol prints")
    if not files.conf:
        raise ParseError("a site needs its slurm.conf")
    return Site(Model(files, {}, ()))


def replay(
    site: Site,
    trace: Trace,
    what_ifs: Mapping[str, Site] | None = None,
    *,
    runs: int | None = None,
    executor: Any = None,
) -> Study:
    """Run a trace's jobs under a site's scheduler, and under that of each what-if, by its label.

    Each is run `runs` times, all but the first with the arrivals moved by a few seconds. By default
    that is five times if there are what-ifs, and else once. `executor` is as for `resalg.sweep`.
    """
    others = {} if what_ifs is None else what_ifs
    if not isinstance(others, Mapping) or not all(isinstance(label, str) for label in others):
        raise wrong_type("what_ifs", "a mapping of a label to a Site", what_ifs)
    if AS_IT_IS in others:
        raise ResourceError(f"the label {AS_IT_IS!r} is the site's own")
    sites = {AS_IT_IS: site, **others}
    for each in sites.values():
        if not isinstance(each, Site):
            raise wrong_type("a site", "a Site, from read_site", each)
    if not isinstance(trace, Trace):
        raise wrong_type("trace", "a Trace", trace)
    usual = RUNS if others else 1
    count = usual if runs is None else whole_number(runs, "runs", 1, _MOST_RUNS)
    return study_of(sites, as_submitted(model_of(site), trace), count, executor)
