"""Arrow tables as CSV, xlsx and Parquet. Users' text stays text in each."""
