"""Sequential drift detectors, which read a stream one value at a time."""
