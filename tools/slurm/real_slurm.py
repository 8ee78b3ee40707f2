"""Plays a site on a real Slurm whose clock jumps from event to event, and saves its files.

It needs root. The daemons run in namespaces of their own, with only loopback, and end with them.
A site is a dict of `settings` and `lines` for slurm.conf, `nodes` (each a name and its options),
`admin` (arguments for sacctmgr), `users`, `jobs` (`at`, `run`, `user` and sbatch's `flags`), and
`tick`: 0, or the seconds after each change at which the clock stops too.
"""

import ctypes
import json
import mmap
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAVED = {
    "assoc.txt": "sacctmgr -P show assoc tree",
    "qos.txt": "sacctmgr -P show qos",
    "jobs.txt": "sacct -a -X -D -P -S 2020-01-01 -E 2037-01-01 --format=JobID,User,Account,"
    "Partition,QOS,State,Submit,Eligible,Start,End,ElapsedRaw,Timelimit,ReqTRES,AllocTRES,NodeList,"
    "Constraints,SubmitLine",
}
# Later than the nodes' real clocks, so that no job's credential has expired when it gets there.
MIDNIGHT = (int(time.time()) // 86_400 + 10) * 86_400
JOB = """#!/bin/bash
trap 'kill $!; exit 0' USR1
sleep infinity &
echo $$ > pids/$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}
wait
"""


class Dial(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("now", "long", "short", "naps"))


def wait_for(test, what):
    give_up = time.monotonic() + 60
    while not test():
        if time.monotonic() > give_up:
            raise TimeoutError(what)
        time.sleep(0.003)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Slurm:
    """In the current folder."""

    def __init__(self, root, site):
        self.root, self.site, self.here = root, site, Path.cwd()
        self.libraries = libraries = f"{root}/usr/lib/x86_64-linux-gnu"
        self.uids = {"root": 0} | {user: 3000 + n for n, user in enumerate(site["users"])}
        self.real_time = {
            "PATH": f"{root}/usr/bin:{root}/usr/sbin:/usr/bin:/usr/sbin",
            "LD_LIBRARY_PATH": f"{libraries}:{libraries}/slurm-wlm",
            "SLURM_CONF": f"{self.here}/slurm.conf",
            "TMPDIR": str(self.here),
            "TZ": "UTC",
        }
        clock = {"LD_PRELOAD": f"{root}/stepped_clock.so", "STEPPED_CLOCK": f"{self.here}/dial"}
        self.stepped = self.real_time | clock
        Path("dial").write_bytes(bytes(Dial(*[MIDNIGHT - 300] * 3, 0)))
        self.dial = Dial.from_buffer(mmap.mmap(os.open("dial", os.O_RDWR), 0))

    def run(self, command, environment=None, user="root"):
        done = subprocess.run(
            shlex.split(command),
            env=environment or self.stepped,
            user=self.uids[user],
            group=100 * (user != "root"),
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode:
            raise RuntimeError(f"{command}: {done.stdout}{done.stderr}")
        return done.stdout

    def spawn(self, command, environment, port=None):
        quiet = subprocess.DEVNULL
        subprocess.Popen(shlex.split(command), env=environment, stdout=quiet, stderr=quiet)
        wait_for(lambda: port is None or is_listening(port), command)

    def as_saved(self):
        """slurm.conf, without what only this harness needs."""
        settings = [f"{key}={value}" for key, value in self.site["settings"].items()]
        nodes = [f"NodeName={name} {options}" for name, options in self.site["nodes"]]
        return [*settings, *nodes, *self.site["lines"]]

    def write_files(self):
        plugins, here = f"PluginDir={self.libraries}/slurm-wlm", self.here
        common = ["AuthType=auth/none", "SlurmUser=root", plugins]
        own = "ClusterName=site SlurmctldHost=head(127.0.0.1) CredType=cred/none MpiDefault=none"
        own += " MailProg=/bin/true ProctrackType=proctrack/pgid TaskPlugin=task/none MinJobAge=0"
        own += " SlurmdParameters=config_overrides SlurmdTimeout=0 ReturnToService=2"
        own += " MessageTimeout=100 BatchStartTimeout=60000 AccountingStorageHost=127.0.0.1"
        own += f" AccountingStorageType=accounting_storage/slurmdbd StateSaveLocation={here}/state"
        own += f" SlurmdSpoolDir={here}/spool/%n SlurmdPidFile={here}/%n.pid"
        own += f" SlurmctldPidFile={here}/head.pid SlurmctldLogFile={here}/head.log"
        ports = iter(range(21000, 22000))
        lines = [
            f"{line} NodeHostname=head NodeAddr=127.0.0.1 Port={next(ports)}"
            if line.startswith("NodeName")
            else line
            for line in self.as_saved()
        ]
        devices = [
            f"NodeName={name} Name=gpu Type={gpus[1]} File={here}/gpu[0-{int(gpus[2]) - 1}]"
            for name, options in self.site["nodes"]
            if (gpus := re.search(r"Gres=gpu:(\w+):(\d+)", options))
        ]
        database = "DbdHost=head DbdAddr=127.0.0.1 StorageType=accounting_storage/mysql"
        database += f" StorageHost=127.0.0.1 StorageUser=root PidFile={here}/database.pid"
        files = {
            "slurm.conf": [*common, *own.split(), *lines],
            "slurmdbd.conf": [*common, *database.split()],
            "gres.conf": devices,
            "cgroup.conf": ["CgroupPlugin=cgroup/v1"],
            "hosts": ["127.0.0.1 localhost head"],
            "passwd": [f"{user}:x:{uid}:100::{here}:/bin/sh" for user, uid in self.uids.items()],
            "job": [JOB],
            **{f"gpu{n}": [] for n in range(8)},
        }
        for name, content in files.items():
            Path(name).write_text("".join(line + "\n" for line in content))
        for folder in "state", "spool", "pids":
            Path(folder).mkdir()
        for name, mode in {
            ".": 0o755,
            "pids": 0o777,
            "dial": 0o666,
            "slurmdbd.conf": 0o600,
        }.items():
            Path(name).chmod(mode)

    def start(self):
        self.write_files()
        socket.sethostname("head")
        # With 127.0.0.1 alone, the resolver says that there is no IPv4.
        commands = ["ip link set lo up", "ip address add 127.0.0.9/8 dev lo"]
        commands += [f"mount -n --bind {name} /etc/{name}" for name in ("hosts", "passwd")]
        options = f"--no-defaults --user=root --basedir={self.root}/usr --datadir={self.here}/data"
        options += " --innodb-log-file-size=8M --debug-no-sync"
        for command in *commands, f"mariadb-install-db {options} --force --skip-test-db":
            self.run(command, self.real_time)
        options += f" --socket={self.here}/data.socket --bind-address=127.0.0.1"
        options += " --skip-grant-tables --innodb-flush-log-at-trx-commit=0"
        self.spawn(f"mariadbd {options} --innodb-use-native-aio=0", self.real_time, 3306)
        self.spawn("slurmdbd -D", self.real_time, 6819)
        for arguments in "add cluster site", *self.site["admin"]:
            self.run(f"sacctmgr -i {arguments}", self.real_time)
        self.spawn("slurmctld -D", self.stepped, 6817)
        for name, _ in self.site["nodes"]:
            self.spawn(f"slurmd -D -N {name} -d {self.root}/usr/sbin/slurmstepd", self.real_time)
        wait_for(lambda: set(self.run("sinfo -h -N -o %t").split()) == {"idle"}, "idle nodes")

    def go_round(self):
        """Until the controller's main loop has made two whole turns, of ten naps each."""
        goal = self.dial.naps + 21
        wait_for(lambda: self.dial.naps >= goal, "the controller's loop")

    def queue_at_rest(self, ending=None):
        """Each job's id, name, state, start and restarts, once nothing is under way."""
        fields = "JobID:|,Name:|,StateCompact:|,StartTime:|,RestartCnt:|"
        was_busy = False
        while True:
            self.go_round()
            listed = self.run(
                f"squeue -h -a -O {fields}", self.stepped | {"SLURM_TIME_FORMAT": "%s"}
            )
            rows = [line.split("|")[:5] for line in listed.split()]
            is_busy = any(
                row[2] in ("CG", "CF") or [row[0], row[2]] == [ending, "R"] for row in rows
            )
            if not (is_busy or (was_busy and self.site["settings"].get("PreemptType"))):
                return rows
            was_busy = is_busy

    def ends_in(self, rows):
        jobs = self.site["jobs"]
        return sorted(
            (int(start) + jobs[int(name)]["run"], int(name), int(start), int(job), restarts)
            for job, name, state, start, restarts in rows
            if state == "R"
        )

    def finish(self, job, restarts):
        pid = Path(f"pids/{job}.{restarts}")
        wait_for(lambda: pid.exists() and pid.read_text().endswith("\n"), f"job {job}")
        os.kill(int(pid.read_text()), signal.SIGUSR1)
        return self.queue_at_rest(str(job))

    def play(self):
        """At each instant come the arrivals, the ends, the priorities and then backfilling."""
        coming, rows, states, idle = list(enumerate(self.site["jobs"]))[::-1], [], [], 0
        while coming or (rows and idle < 3):
            times = [end for end, *_ in self.ends_in(rows)]
            times += [MIDNIGHT + job["at"] for _, job in coming[-1:]]
            starts = (int(row[3]) for row in rows if row[2] == "PD" and row[3].isdigit())
            times += [start for start in starts if start > self.dial.now]
            # A pass that was cut short leaves work for the next, so the clock mustn't jump over it.
            states, before = [row[::2] for row in rows], states
            if self.site.get("tick") and states != before and any(row[2] == "PD" for row in rows):
                times.append(self.dial.now + self.site["tick"])
            idle = 0 if times else idle + 1
            self.dial.now = now = min(times, default=self.dial.now + 300)
            rows = self.queue_at_rest()
            while coming and MIDNIGHT + coming[-1][1]["at"] == now:
                number, job = coming.pop()
                self.run(f"sbatch -J {number} -o /dev/null {job['flags']} job", user=job["user"])
                rows = self.queue_at_rest()
            while (ends := self.ends_in(rows)) and ends[0][0] <= now:
                rows = self.finish(*ends[0][3:])
            self.dial.long = now
            self.go_round()
            self.dial.short = now
            rows = self.queue_at_rest()
        self.dial.now = self.dial.short = self.dial.now + 60
        wait_for(lambda: "DBD Agent queue size: 0" in self.run("sdiag"), "the accounting")
        files = {name: self.run(command) for name, command in SAVED.items()}
        return files | {"slurm.conf": "".join(line + "\n" for line in self.as_saved())}


def files_of(root, site):
    """What an administrator would save, by the file's name. Any user must be able to read root."""
    spaces = [
        "--net",
        "--uts",
        "--mount",
        "--ipc",
        "--pid",
        "--mount-proc",
        "--fork",
        "--kill-child",
    ]
    # As the first process, a shell reaps the jobs that their parents leave behind.
    inside = [
        "sh",
        "-c",
        '"$@" <site.json & wait $!',
        "sh",
        sys.executable,
        Path(__file__).resolve(),
    ]
    with tempfile.TemporaryDirectory(prefix="slurm") as folder:
        Path(folder, "site.json").write_text(json.dumps(site))
        command = ["unshare", *spaces, *inside, Path(root).resolve()]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-1000:])
    return json.loads(done.stdout)


if __name__ == "__main__":
    if os.getppid() != 1 or os.getpid() > 9:
        sys.exit("this changes the host's name and mounts, so only `files_of` may start it")
    slurm = Slurm(sys.argv[1], json.load(sys.stdin))
    slurm.start()
    print(json.dumps(slurm.play()))
