"""How the cells of any table are interpreted. These modules import pyarrow, which is slow."""
