# Python numbers to thousandths and back.

cdef int64_t MAX_WHOLE = INT64_MAX // UNIT
cdef int64_t MAX_EXACT_DOUBLE = 1LL << 53
cdef double COARSE_DOUBLE = 1LL << 40  # from here on, a double is close to losing thousandths
cdef str LARGEST = "9223372036854775.807"


cdef object too_large(object number):
    return OutOfRange(f"{shown(number)} is past the largest amount, {LARGEST}")


cdef object overflowed(str name):
    return OutOfRange(f"the total of {shown(name)} is past the largest amount, {LARGEST}")


cdef int64_t amount_of_double(double number) except -1:
    cdef int64_t amount
    if isnan(number) or number == INFINITY:
        raise InvalidResource(f"an amount must be finite, not {number}")
    if number < 0:
        raise InvalidResource(f"an amount can't be negative: {number}")
    if number > <double>MAX_WHOLE or <int64_t>number > MAX_WHOLE:
        raise too_large(number)
    if number == floor(number):
        return <int64_t>number * UNIT
    amount = llround(number * UNIT)
    if amount == 0:
        raise InvalidResource(f"{number} rounds to zero: the smallest amount is 0.001")
    return amount


cdef bint is_number(object value) except -1:
    if type(value) is int or type(value) is float:
        return True
    return not isinstance(value, bool) and isinstance(value, (Real, Decimal))


cdef int64_t amount_of(object number) except -1:
    cdef int overflow = 0
    cdef long long whole
    if type(number) is float:
        return amount_of_double(number)
    if not is_number(number):
        raise wrong_type("an amount", "a number", number)
    if not PyIndex_Check(number):
        return amount_of_other_real(number)
    whole = PyLong_AsLongLongAndOverflow(number, &overflow)
    if overflow > 0 or whole > MAX_WHOLE:
        raise too_large(PyNumber_Index(number))
    if whole < 0:
        raise InvalidResource(f"an amount can't be negative: {shown(PyNumber_Index(number))}")
    return whole * UNIT


cdef int64_t amount_of_other_real(object number) except -1:
    """A Decimal, Fraction or NumPy float: exact wherever it is a whole number of thousandths."""
    if isinstance(number, Decimal) and number.is_nan():
        return amount_of_double(float("nan"))
    cdef double nearest = float(number)
    if nearest == 0 and number != 0:
        raise InvalidResource("the amount rounds to zero: the smallest is 0.001")
    if isinstance(number, float) or not COARSE_DOUBLE <= nearest < 2.0 * MAX_WHOLE:
        return amount_of_double(nearest)
    whole = int(number)
    # The caller's own decimal context might round the difference, or trap.
    part = Context(20).subtract(number, whole) if isinstance(number, Decimal) else number - whole
    amount = whole * UNIT + llround(<double>float(part) * UNIT)
    if amount > INT64_MAX:
        raise too_large(number)
    return amount


cdef double number_of(int64_t amount) except? -1:
    """The float nearest to an amount."""
    if amount < MAX_EXACT_DOUBLE:
        return <double>amount / UNIT
    return <object>amount / <object>UNIT


cdef object int_of(wide value):
    if value <= INT64_MAX:
        return <int64_t>value
    return (<object><uint64_t>(value >> 64) << 64) | <object><uint64_t>value


cdef wide wide_of(object value) except -1:
    return (<wide><uint64_t>(value >> 64) << 64) | <uint64_t>(value & UINT64_MAX)


cdef str amount_text(wide amount):
    return notation.amount_text(int_of(amount))


cdef int64_t stored_amount(object amount) except -1:
    """Thousandths or copies from a pickle."""
    if type(amount) is not int or amount < 0 or amount > INT64_MAX:
        raise ParseError(f"a pickle holds the impossible amount {shown(amount)}")
    return amount
