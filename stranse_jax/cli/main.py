"""Picks the subcommand, parses its flags, and turns a user's mistake into one line."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from absl import flags

from stranse_jax.cli import outputs, process
from stranse_jax.errors import UserError

COMMANDS = (
    "train",
    "update",
    "sweep",
    "evaluate",
    "compare",
    "predict",
    "query",
    "explain",
    "neighbours",
    "score",
    "export",
    "report",
    "inspect",
)
_HELP = {"-h", "--help", "-help", "--helpfull"}


def run() -> None:
    """The entry point."""
    logger = logging.getLogger("stranse_jax")
    logger.addHandler(_AboveTheBar() if sys.stderr.isatty() else logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    process.keep_compiled(sys.argv[1:])
    with process.collecting_rarely():
        status = main(sys.argv[1:])
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    try:
        _dispatch(list(arguments))
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, flags.Error, OSError) as error:
        print("stranse: error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("stranse: interrupted", file=sys.stderr)
        return 130
    return 0


def _dispatch(arguments: list[str]) -> None:
    if not arguments or arguments[0] in {*_HELP, "help"}:
        print(_overview())
        return
    name, *rest = arguments
    if name not in COMMANDS:
        raise UserError(f"unknown command {name!r}; the commands are {', '.join(COMMANDS)}")
    command, values = _command(name), flags.FlagValues()
    command.define(values)
    outputs.define(values)
    if _HELP.intersection(rest):
        print(
            f"stranse {name}: {command.__doc__}\n{_flag_help(values)}",
            *getattr(command, "epilogue", tuple)(),
            sep="\n",
        )
        return
    if hasattr(command, "define_given"):
        command.define_given(values, rest)
    if stray := values([name, *rest])[1:]:
        raise UserError(
            f"unexpected argument {stray[0]!r}; flags look like --name=value, in quotes if it has spaces"
        )
    with outputs.guarded(name, command, values):
        command.main(values)


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


def _overview() -> str:
    commands = (f"  {name:<12}{_command(name).__doc__}" for name in COMMANDS)
    usage = "usage: stranse COMMAND [--flag=value ...]\n       stranse COMMAND --help\n\ncommands:"
    return "\n".join([usage, *commands, *_command("train").epilogue()])


def _flag_help(values: flags.FlagValues) -> str:
    lines = []
    for name in values:
        default = f" (default: {values[name].default})" if values[name].default else ""
        lines.append(flags.text_wrap(values[name].help + default, 110, " " * 34, f"  --{name:<29} "))
    return "\n".join(["", *lines])


class _AboveTheBar(logging.Handler):
    """Log lines that leave a progress bar whole."""

    def emit(self, record: logging.LogRecord) -> None:
        import tqdm

        tqdm.tqdm.write(record.getMessage(), sys.stderr)
