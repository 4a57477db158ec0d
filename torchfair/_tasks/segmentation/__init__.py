"""Masks: their shapes, their overlap and their statistics."""
