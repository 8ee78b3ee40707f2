# Kernels on plain memory: nothing in this package touches a Python object or needs the GIL.
