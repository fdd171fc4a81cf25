"""Run the command as ``python -m klaster``."""

from klaster.cli.main import main

if __name__ == "__main__":
    main()
