"""What filters share: the model protocol, the dictionary, and the ways of weighting it."""
