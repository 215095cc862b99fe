"""Delimited text, workbooks and Parquet. Importing any of these modules imports pyarrow."""
