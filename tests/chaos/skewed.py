"""`skewed.py FILE imbridge ARGUMENT...` runs imbridge with a clock that the storm can set.

FILE holds the seconds by which that clock is ahead, as one double. The machine's stays as it is.
"""

import mmap
import struct
import sys
import time
from pathlib import Path

from imbridge.cli.main import main
from imbridge.util.clock import SYSTEM_CLOCK

if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as file:
        ahead = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    SYSTEM_CLOCK.now = lambda: time.time() + struct.unpack("d", ahead)[0]
    del sys.argv[:2]
    main()
