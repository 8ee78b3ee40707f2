"""How an array is laid out, and the algebra on that. The kernels are in _core/arrays/."""
