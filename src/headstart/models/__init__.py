"""Models: what every kind shares, then one folder for each kind."""
