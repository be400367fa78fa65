"""Evenhand's public Python names."""
