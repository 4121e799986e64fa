import os

# As the command does. BLAS's threads would fight the other test process for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
