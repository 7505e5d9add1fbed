"""``python -m usvs_ext``, which is how torchrun starts the command."""

from usvs_ext.cli import main

main()
