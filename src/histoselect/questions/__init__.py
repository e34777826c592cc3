"""Sets of questions with answers, as the public benchmarks and users write them."""
