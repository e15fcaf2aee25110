import unittest

from cart import total


class CartTest(unittest.TestCase):
    def test_each_price_is_multiplied_by_its_quantity(self):
        self.assertEqual(total([(10, 3), (5, 2)]), 40)
