"""`python -m jaxmta`."""

from jaxmta.cli import main

main()
