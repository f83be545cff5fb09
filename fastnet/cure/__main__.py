import sys

from fastnet.cure.cli import main

sys.exit(main())
