"""Showing an answer: pictures, an HTML report and GeoJSON."""
