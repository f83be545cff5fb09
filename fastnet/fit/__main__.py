import sys

from fastnet.fit.cli import main

sys.exit(main())
