"""``python -m mvframe``."""

from mvframe.cli import main

if __name__ == "__main__":
    main(prog_name="mvframe")
