"""The command line, as `python -m reclassify`."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would run only after the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command_line(sys.argv)


if __name__ == "__main__":
    sys.argv[0] = "reclassify"
    sys.exit(main())
