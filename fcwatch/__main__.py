import sys

from fcwatch.cli import main

if __name__ == "__main__":
    sys.exit(main())
