"""Runs CUDA C++ kernels on the CPU, and checks what a GPU would let pass in silence."""
