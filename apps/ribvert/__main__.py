"""`python -m ribvert`, which is how `torchrun` and the server start a round of training."""

import sys

from ribvert.cli import main

sys.exit(main())
