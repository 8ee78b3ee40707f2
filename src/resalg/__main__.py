"""`python -m resalg`."""

import sys

from resalg._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
