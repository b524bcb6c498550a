"""Setting up a project and a monitor, and checking them."""
