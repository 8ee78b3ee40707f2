"""The cheapest machines to buy."""
