import sys

from utterset.cli import main

sys.exit(main())
