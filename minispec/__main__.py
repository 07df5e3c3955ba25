"""Entry point of `python -m minispec`."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
