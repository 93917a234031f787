"""`python -m vitriol`, which is the `vitriol` command."""

import sys

from vitriol.cli import main

sys.exit(main())
