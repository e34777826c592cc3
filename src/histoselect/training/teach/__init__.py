"""Turning labelled tiles, or images with masks, into an encoder with a text side."""
