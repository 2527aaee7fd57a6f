"""The VQA counterexample research: its data sets, the published models, and their reproduction."""
