"""Vector code for kernels, which knows nothing of clustering.

``lowering`` and ``table`` emit LLVM. The rest is what kernels call: ``vectors`` for arithmetic, and
``cells``, ``indices``, ``columns`` and ``prefetching`` to read rows.

A *tile* is a small block of sums over the columns, for a few rows and a few others, that stays in
registers as in a matrix product. ``panel_tiles`` have one of the others in each lane of a vector,
and ``dot_tiles`` have one column in each lane. ``byte_tiles`` are panel tiles for int8.
"""
