"""`python -m betjax`."""

from betjax.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
