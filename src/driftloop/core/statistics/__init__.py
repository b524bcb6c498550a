"""Statistics turn a window's profile and sample into metric values. `registry` lists them; `base` has the interface."""
