"""Lets `python -m abel` stand for `abel`."""

import sys

from abel.cli import main

sys.exit(main())
