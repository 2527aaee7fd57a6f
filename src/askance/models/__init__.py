"""One file to a network or endpoint, behind the encoder and answerer protocols."""
