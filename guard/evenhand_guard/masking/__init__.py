"""Masks the people in the texts of a request, and restores them in the texts of its reply."""

from evenhand_guard.masking.masker import FirstReading, Mask, Text, TooLarge, mask
from evenhand_guard.masking.restorer import Restorer

__all__ = ["FirstReading", "Mask", "Restorer", "Text", "TooLarge", "mask"]
