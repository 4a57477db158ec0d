"""Text to publish: a table of results, a methods paragraph and a model card."""
