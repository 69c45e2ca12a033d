"""`python -m parlai_empathy`, which is `empathy`."""

import sys

from parlai_empathy.cli import main

if __name__ == "__main__":
    sys.exit(main())
