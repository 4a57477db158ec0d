"""Segmentation. `files` loads masks, `masks` counts them, `measures` measures them and `results` makes samples."""
