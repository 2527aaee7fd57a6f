"""The `askance` command. Its commands import the rest of the package only when run, to keep --help fast."""
