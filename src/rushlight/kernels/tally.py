"""A count of the kernels that one thread launches, for the profiler.

Launches are compiled code that plans keep, so Python cannot wrap them. Each looks at these words instead, and goes
straight on if no thread is named.
"""

import ctypes

import numpy as np

WORD = np.dtype(np.ulong)  # as a thread's identifier is in C
THREAD, LAUNCHES = range(2)

words = (ctypes.c_ulong * 2)()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(words))  # a launch may look at them while Python shuts down
ADDRESS = ctypes.addressof(words)
