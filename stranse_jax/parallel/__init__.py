"""Tables on devices: their rows, their placement, the hosts of a run, and every compiler option."""
