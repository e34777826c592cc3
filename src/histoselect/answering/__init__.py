"""From selected patches to an answer: the trained and frozen answerers, and the checks on what they may claim."""
