"""`python -m vmsim` is the `vmsim` command."""

import sys

from vmsim.cli import main

sys.exit(main())
