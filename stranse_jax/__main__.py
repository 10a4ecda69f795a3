"""`python -m stranse_jax` is the `stranse` command."""

from stranse_jax.cli.main import run

if __name__ == "__main__":
    run()
