"""A slide's index: its patches' features and tissue labels, made once and stored."""
