"""``usvs info``."""

from typing import Annotated

import typer

from usvs_ext.cli.common import Device, Model, printable


def info(
    check: Annotated[
        bool, typer.Option("--check", help="Compare the main ops on --device with plain torch.")
    ] = False,
    device: Device = "auto",
    model: Model = None,
) -> None:
    """Show which kernels, engine, device and model are in use."""
    from usvs_ext.inference.installation import describe

    for name, value in describe(device, model).items():
        print(f"{name:<14} {printable(value)}")
    if check:
        from usvs_ext.devices import pick_device
        from usvs_ext.diagnostics import check_ops

        print(f"\nOps on {pick_device(device)} against their references")
        verdicts = []
        for name, agrees in check_ops(device):
            print(f"{'ok' if agrees else 'WRONG':<6} {name}")
            verdicts.append(agrees)
        if not all(verdicts):
            raise typer.Exit(1)
