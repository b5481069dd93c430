"""`python -m tfproto_rs`, the same as `tfproto`."""

import sys

from tfproto_rs.cli import main

if __name__ == "__main__":
    sys.exit(main())
