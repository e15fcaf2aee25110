def total(items):
    result = 0
    for price, quantity in items:
        result += price + quantity
    return result
