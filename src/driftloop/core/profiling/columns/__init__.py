"""One class for each kind of column. `base` says what a kind must do, and `registry` lists them."""
