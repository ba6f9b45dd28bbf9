"""The scores whose sum the search maximises."""
