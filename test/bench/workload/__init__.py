"""The databases and the calls of the benchmark `interfaces`."""
