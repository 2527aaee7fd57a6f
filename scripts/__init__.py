"""Makes the weights that ship in the package. docs/development.md has the commands."""
