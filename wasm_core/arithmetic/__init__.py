"""Arithmetic that is learned and still exact: the Horner cell and LAM1."""
