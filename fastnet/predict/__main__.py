import sys

from fastnet.predict.cli import main

sys.exit(main())
