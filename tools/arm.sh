#!/usr/bin/env bash
# Cross-compiles for aarch64, and runs under qemu-user. `make arm` calls this with the project's
# Python, and any arguments for pytest. It needs micromamba, and Debian's gcc-aarch64-linux-gnu,
# libstdc++6-arm64-cross and qemu-user.
set -euo pipefail
host=$1 && shift
arm=$PWD/build/arm
version=$("$host" -c 'import sysconfig; print(sysconfig.get_python_version())')
packages=$arm/lib/python$version/site-packages

if [[ ! -e $arm/.installed ]]; then
    micromamba create --yes --quiet --prefix "$arm" --platform linux-aarch64 --channel conda-forge \
        "python=$version"
    mapfile -t needs < <("$host" -c 'from importlib.metadata import requires
print(*(each for each in requires("resalg") if "extra ==" not in each), sep="\n")')
    "$host" -m pip install --quiet --target "$packages" --only-binary :all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --group test "${needs[@]}"
    touch "$arm/.installed"
fi

# Python takes this script for sys.executable, so the tests' child processes are emulated too.
cat >"$arm/bin/emulated" <<END
#!/bin/sh
exec qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$arm/lib" -cpu neoverse-n1 \\
    -0 "\$0" "$arm/bin/python$version" "\$@"
END
chmod +x "$arm/bin/emulated"

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-DNDEBUG -I$arm/include/python$version" \
    SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-aarch64-linux-gnu.so \
    "$host" setup.py --quiet build --build-base build/temp-arm --build-lib "$packages"

export PYTHONHASHSEED=0
diff <("$host" tools/fingerprints.py) <("$arm/bin/emulated" tools/fingerprints.py | tee "$arm/seen")
test -s "$arm/seen"
echo "The same on both: $(wc -l <"$arm/seen") fingerprints of decisions and pickles"
# qemu itself aborts when the forked child of a threaded process starts a thread, as one test's does.
"$arm/bin/emulated" -m pytest -q -m 'not heavy' \
    --deselect tests/ledger/test_concurrency.py::test_a_fork_during_another_threads_scan "$@"
