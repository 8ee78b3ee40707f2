"""What Linux says of this process's memory. `ru_maxrss` would include that of its parent."""

import re
from pathlib import Path


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
