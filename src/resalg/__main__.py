"""Launches `resalg`, and imports nothing before it can catch a failure."""

import sys


def launch() -> int:
    try:
        from resalg._cli.main import main
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # Python would end in status 1, which is an answer
        cause = "out of memory" if isinstance(error, MemoryError) else str(error).strip()
        print("resalg: error: can't start:", cause.rpartition("\n")[2], file=sys.stderr)
        return 2
    return main()


if __name__ == "__main__":
    sys.exit(launch())
