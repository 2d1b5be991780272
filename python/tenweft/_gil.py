"""Refuses a free-threaded Python, at import and when the build runs this file."""

import sys
import sysconfig

_REASON = (
    "tenweft does not support free-threaded Python: its extension uses the stable ABI, which "
    "those builds lack, and relies on the GIL. Use a standard build, such as python3.13 in place "
    "of python3.13t; tenweft releases the GIL while it computes or waits."
)

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    if __name__ == "__main__":
        sys.exit(_REASON)
    raise ImportError(_REASON)
