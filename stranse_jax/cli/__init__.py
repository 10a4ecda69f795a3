"""The `stranse` command. A subcommand is a module with `define` and `main`, which imports JAX late."""
