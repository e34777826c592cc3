"""Reading a question for an encoder that knows only a fixed list of tissues."""
