"""The question relevance research: mining, the published classifiers, and their reproduction."""
