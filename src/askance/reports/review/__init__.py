"""Turns a decision log into a page to review, and a table for `calibrate`."""
