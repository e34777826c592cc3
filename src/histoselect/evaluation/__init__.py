"""Measuring models: predictions, scores, controls and the paper's studies."""
