"""The Lightning callbacks. Importing this package loads neither Lightning package."""
