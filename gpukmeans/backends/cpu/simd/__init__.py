"""Vector code for kernels, which knows nothing of clustering.

``lowering`` and ``table`` emit LLVM. The rest is what kernels call: ``vectors`` for arithmetic;
``cells``, ``picks``, ``columns`` and ``fetching`` to read rows; ``tiles`` and ``lines`` for sums
over the columns.
"""
