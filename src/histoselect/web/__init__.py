"""The local web app: the slide viewer, and the pages of the survey."""
