"""Pure tensor functions and their two back ends. What holds state is in `runtime`."""
