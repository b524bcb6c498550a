"""Makes `python -m driftloop` the same as the `driftloop` command."""

from driftloop.cli.main import main

main()
