"""Reproductions of Schulz et al. (2013) and Le et al. (2018): a script for each table or figure."""
