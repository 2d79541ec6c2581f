"""Runs one verb, and turns the errors that users can act on into one line."""

import gc
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Callable

from chunkserve.cli import verbs
from chunkserve.errors import KernelError, Problem

_INTERRUPTED = 130


def main() -> None:
    """What takes long to import is imported from here on, where Ctrl-C prints no traceback."""
    # Nothing here uses BLAS, and starting its threads takes a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.unraisablehook = _end_if_interrupted
    # An interrupted import may raise anything, so until the verb runs the signal simply kills.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    command = _command(sys.argv[1:2])
    from chunkserve_storage.store import StoreError

    try:
        signal.signal(signal.SIGINT, handler)
        command(prog_name="chunkserve")
    except (Problem, StoreError, KernelError, OSError) as error:
        sys.exit(f"chunkserve: {describe_error(error)}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def describe_error(error: Exception) -> str:
    return (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )


def _end_if_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C inside a callback from LLVM would print a traceback, and the verb would go on."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        os._exit(_INTERRUPTED)
    sys.__unraisablehook__(unraisable)


def _tell_version(is_asked: bool) -> None:
    if is_asked:
        print("chunkserve", importlib.import_module("importlib.metadata").version("chunkserve"))
        sys.exit()


def _command(asked: list[str]) -> Callable[..., object]:
    """Imports only the verb that is asked for, if one is."""
    import typer

    from chunkserve.cli.command import StrictCommand

    command = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # the rich layout shows a switch as if it took a value
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )

    @command.callback(help="A voxel terrain server. Start with `chunkserve serve`.")
    def _(
        _version: bool = typer.Option(False, "--version", callback=_tell_version, help="Which release."),
    ) -> None:
        pass

    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(verbs.__path__)}
    gc.disable()
    for name in [name for name in asked if name in modules] or modules:
        verb = importlib.import_module(f"{verbs.__name__}.{modules[name]}")
        command.command(name, cls=StrictCommand)(verb.run)
    gc.freeze()
    gc.enable()
    return command
