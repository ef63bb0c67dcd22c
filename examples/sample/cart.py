"""A shopping cart, with prices in cents."""

# TODO: let a coupon apply to one item only.


def total(prices, discount_percent=0):
    return round(sum(prices) * (100 - discount_percent) / 100)


def shipping(cents):
    # TODO: charge by weight.
    return 0 if cents >= 5000 else 499
