"""What holds state between calls: the choice of back end, traced graphs and threads."""
