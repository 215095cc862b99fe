import os

# Most tests are small, and would otherwise never reach the kernels. Child processes inherit this.
os.environ.setdefault("GPUKMEANS_CPU", "tuned")
