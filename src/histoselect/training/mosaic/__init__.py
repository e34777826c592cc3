"""A benchmark that cannot be answered without the slide: real tiles, synthetic layout, model-written questions."""
