import unittest

from cart import shipping, total


class CartTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1000, 250], discount_percent=10), 1125)

    def test_shipping_is_free_from_fifty(self):
        self.assertEqual([shipping(4999), shipping(5000)], [499, 0])
