"""The parts of the speed benchmark, `experiments.speed`."""
