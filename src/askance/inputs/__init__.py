"""Photo decoding, tables and the public data sets: the only code that touches raw files."""
