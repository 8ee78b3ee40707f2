#!/bin/sh
# Unpacks Debian 12's Slurm and MariaDB into a folder, without installing them.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/packages"
cd "$1/packages"
apt-get download slurmctld slurmd slurmdbd slurm-client slurm-wlm-basic-plugins \
    slurm-wlm-mysql-plugin libhwloc15 liblua5.1-0 libmunge2 mariadb-server mariadb-server-core \
    mariadb-client-core libmariadb3 libaio1 liburing2
for package in *.deb; do dpkg -x "$package" ..; done
cd ../usr/sbin
# A daemon knows which one it is by its own name.
for daemon in slurmctld slurmd slurmstepd; do mv -f "$daemon-wlm" "$daemon"; done
cc -O2 -shared -fPIC "$here/clock.c" -o ../../stepped_clock.so
