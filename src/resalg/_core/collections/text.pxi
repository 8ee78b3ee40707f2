# The parser for `name(role):value; ...`. The rarer log notation is read by notation.py.

cdef Py_ssize_t MAX_TEXT = 64 * 1024 * 1024

cdef enum:
    END = 0x110000  # what `peek` gives past the last character

# Each unit as a fraction of a MiB. All are powers of 1024, as in Mesos.
cdef dict BYTE_UNITS = {
    prefix + suffix: fraction
    for prefix, fraction in (("k", (1, 1024)), ("m", (1, 1)), ("g", (1024, 1)), ("t", (1 << 20, 1)))
    for suffix in ("i", "ib", "b")
}


cdef inline bint is_digit(unsigned int char) noexcept:
    return c"0" <= char <= c"9"


cdef inline bint is_letter(unsigned int char) noexcept:
    return c"a" <= char | 32 <= c"z"


cdef inline bint is_space(unsigned int char) noexcept:
    return char == c" " or c"\t" <= char <= c"\r"


cdef inline bint ends_entry(unsigned int char) noexcept:
    return char in (c";", c"\n", c"\r", END)


cdef inline bint in_name(unsigned int char) noexcept:
    return char > c" " and char not in (
        c":", c";", c"(", c")", c"[", c"]", c"{", c"}", c"<", c">", c",", c"=", 0x7F, END
    )


cdef tuple unit_fraction(str name, str unit):
    if name == "mem" or name == "disk":
        if unit.lower() in BYTE_UNITS:
            return BYTE_UNITS[unit.lower()]
        if unit.upper() in ("K", "M", "G", "T"):
            raise ParseError(
                f"{shown(unit)} could be a power of 1000 or 1024: write {unit.upper()}i"
            )
        raise ParseError(f"{shown(unit)} is no unit of {name}: write Ki, Mi, Gi or Ti")
    if name == "cpus":
        if unit == "m":
            return 1, 1000
        raise ParseError(f"{shown(unit)} is no unit of cpus: write a plain number, or 500m")
    raise ParseError(f"{shown(name)} takes no unit such as {shown(unit)}: only cpus, mem, disk do")


@cython.final
@cython.internal
cdef class TextReader:
    """Reads one entry at a time into `name`, `traits`, `copies`, and `amount` or `members`."""

    cdef str text
    cdef void* data  # borrowed from `text`
    cdef int width
    cdef Py_ssize_t size
    cdef Py_ssize_t at
    cdef str name
    cdef Traits traits  # None if the entry has a bare name
    cdef int64_t amount
    cdef object members
    cdef int64_t copies
    cdef dict traits_by_role

    cdef inline unsigned int peek(self, Py_ssize_t ahead=0) noexcept:
        if self.at + ahead >= self.size:
            return END
        return PyUnicode_READ(self.width, self.data, self.at + ahead)

    cdef inline unsigned int peek_past_space(self) noexcept:
        while is_space(self.peek()):
            self.at += 1
        return self.peek()

    cdef inline unsigned int peek_past_blanks(self) noexcept:
        while self.peek() in (c" ", c"\t"):
            self.at += 1
        return self.peek()

    cdef object expected(self, str what):
        found = "the end" if self.at >= self.size else shown(self.text[self.at:self.at + 20])
        return ParseError(f"expected {what}, found {found}")

    cdef object with_place(self, object error):
        place = f"position {self.at}"
        return located(error, place if self.name is None else f"{shown(self.name)} at {place}")

    cdef bint next_entry(self) except -1:
        cdef Py_ssize_t start
        self.name = None
        while self.peek_past_space() == c";":
            self.at += 1
        if self.peek() == END:
            return False
        start = self.at
        while in_name(self.peek()):
            self.at += 1
        name = self.text[start:self.at]
        if not name or not PyUnicode_IS_ASCII(name) and not name.isprintable():
            self.at = start
            raise self.expected("a resource's name")
        self.name = exact_text(name, "a name")
        self.traits = None if self.peek_past_space() == c":" else self.read_traits()
        if self.peek_past_space() != c":":
            raise self.expected("':' and a value")
        self.at += 1
        self.read_value()
        self.read_copies()
        if not ends_entry(self.peek_past_blanks()):
            raise self.expected("';' before the next resource")
        return True

    cdef Traits read_traits(self):
        cdef Py_ssize_t start = self.at, close
        if self.peek() == c"(":
            while self.peek() not in (c")", c":", c";", END):
                self.at += 1
            close = self.at
            self.at += 1
            if self.peek(-1) == c")" and self.peek_past_space() == c":":
                self.at = start
                traits = self.traits_for(self.text[start + 1:close].strip())
                self.at = close + 1
                return traits
        self.at = start
        parts, end = notation.read_decorations(self.text, start)
        traits = read_traits(
            [read_reservation(*fields, None) for fields in parts.reservations],
            parts.allocation_role, parts.revocable, parts.shared,
            None if parts.source is None else read_source(*parts.source, None, None),
            None if parts.volume is None else read_volume(*parts.volume, None),
            None, False, parts.has_disk, None,
        )
        self.at = end
        return traits

    cdef Traits traits_for(self, str role):
        if self.traits_by_role is None:
            self.traits_by_role = {}
        traits = self.traits_by_role.get(role)
        if traits is None:
            traits = self.traits_by_role[role] = reserved_to(checked_role(role))
        return traits

    cdef int read_value(self) except -1:
        cdef unsigned int first = self.peek_past_space()
        self.members = None
        if first == c"[":
            self.members = self.read_ranges()
        elif first == c"{":
            self.members = self.read_set()
        else:
            self.amount = self.read_amount()

    cdef int read_copies(self) except -1:
        self.copies = 1
        if self.peek_past_blanks() != c"<":
            return 0
        if self.traits is None or not self.traits.flags & INDIVISIBLE:
            raise InvalidResource("only a volume or a whole disk has a number of copies")
        self.at += 1
        cdef uint64_t copies = self.read_integer()
        if copies > <uint64_t>INT64_MAX:
            raise OutOfRange(f"{copies} is too many copies")
        if self.peek_past_blanks() != c">":
            raise self.expected("'>'")
        self.at += 1
        self.copies = copies

    cdef uint64_t read_integer(self) except? 0:
        cdef wide number = 0
        if not is_digit(self.peek_past_space()):
            raise self.expected("a whole number")
        while is_digit(self.peek()):
            number = number * 10 + (self.peek() - c"0")
            if number > UINT64_MAX:
                raise OutOfRange("the number is past 2**64-1")
            self.at += 1
        return <uint64_t>number

    cdef Ranges read_ranges(self):
        cdef IntervalList collected = IntervalList.__new__(IntervalList)
        cdef uint64_t first, last
        self.at += 1
        while self.peek_past_space() != c"]":
            if collected.length:
                if self.peek() != c",":
                    raise self.expected("',' or ']'")
                self.at += 1
            first = last = self.read_integer()
            if self.peek_past_space() == c"-":
                self.at += 1
                last = self.read_integer()
                if first > last:
                    raise InvalidResource(f"the range {first}-{last} is inverted")
            collected.append(first, last)
        self.at += 1
        return collected.finish()

    cdef frozenset read_set(self):
        cdef Py_ssize_t start = self.at + 1
        self.at = start
        while self.peek() not in (c"}", c"{", c";", END):
            self.at += 1
        if self.peek() != c"}":
            raise self.expected("'}'")
        listed = self.text[start:self.at]
        items = [item.strip() for item in listed.split(",")] if listed.strip() else []
        if "" in items:
            raise ParseError("the set has an empty item")
        members = distinct_items(items)
        self.at += 1
        return members

    cdef int64_t read_amount(self) except -1:
        """Up to three decimals are read exactly; anything else is read as a double."""
        cdef Py_ssize_t start = self.at, digits = 0, number_end, unit_start
        cdef wide amount = 0
        cdef int64_t weight = UNIT, numerator = 1, denominator = 1
        cdef bint exact = self.peek() != c"-", nonzero = False
        if self.peek() in (c"+", c"-"):
            self.at += 1
        while is_digit(self.peek()):
            if amount >> 90 == 0:  # else it is too large in any unit, and stays so
                amount = amount * 10 + (self.peek() - c"0") * UNIT
            digits += 1
            self.at += 1
        if self.peek() == c".":
            self.at += 1
            while is_digit(self.peek()):
                weight //= 10
                amount += (self.peek() - c"0") * weight
                if weight == 0 and self.peek() != c"0":
                    exact, nonzero = False, True
                digits += 1
                self.at += 1
        nonzero |= amount != 0
        if digits == 0:
            if self.text[self.at:self.at + 3].lower() in ("nan", "inf"):
                raise InvalidResource("an amount must be finite")
            self.at = start
            raise self.expected("a number, [ranges] or {a set}")
        if self.peek() | 32 == c"e" and is_digit(self.peek(1 + (self.peek(1) in (c"+", c"-")))):
            exact = False
            self.at += 2
            while is_digit(self.peek()):
                self.at += 1
        number_end = self.at
        if self.peek() == c"," and is_digit(self.peek(1)):
            raise ParseError("write decimals with a point, as in 0.5, and thousands with nothing")
        if is_letter(self.peek_past_blanks()):
            unit_start = self.at
            while is_letter(self.peek()):
                self.at += 1
            if self.peek() in (c":", c"("):
                self.at = unit_start
                raise self.expected("';' before the next resource")
            numerator, denominator = unit_fraction(self.name, self.text[unit_start:self.at])
            amount = (2 * amount * numerator + denominator) // (2 * denominator)
        if not exact:
            number = float(self.text[start:number_end]) * numerator / denominator
            amount = <wide>INT64_MAX + 1 if number == INFINITY else amount_of_double(number)
        if amount > INT64_MAX:
            raise too_large(self.text[start:self.at])
        if nonzero and amount == 0:
            raise InvalidResource("the amount rounds to zero: the smallest is 0.001")
        return <int64_t>amount

    cdef int expect_end(self) except -1:
        if self.peek_past_space() != END:
            raise self.expected("the end")


cpdef int check_text_size(str text) except -1:
    if len(text) > MAX_TEXT:
        raise LimitExceeded("resource text may be 64 MiB long")


cdef TextReader reader_of(str text):
    cdef TextReader reader = TextReader.__new__(TextReader)
    check_text_size(text)
    reader.text, reader.size = text, len(text)
    reader.data, reader.width = PyUnicode_DATA(text), PyUnicode_KIND(text)
    return reader


cdef TextReader entries_of(object text):
    """A reader for a list of entries, where `{}` is how an empty one prints."""
    cdef TextReader reader = reader_of(PyUnicode_FromObject(text))
    if reader.peek_past_space() == c"{" and reader.text.strip() == "{}":
        reader.at = reader.size
    return reader


cdef int add_text(Builder builder, object text, Traits default) except -1:
    cdef TextReader reader = entries_of(text)
    cdef Traits traits
    try:
        while reader.next_entry():
            traits = default if reader.traits is None else reader.traits
            if reader.members is None:
                builder.add_scalar(reader.name, traits, reader.amount, reader.copies)
            else:
                builder.add_members(reader.name, traits, reader.members)
    except INPUT_FAULTS as error:
        raise reader.with_place(error) from None


cdef Resources read_resources(str text, Traits default):
    cdef Builder builder = new_builder()
    add_text(builder, text, default)
    return <Resources>builder.finish(Resources)


cdef list read_bare_entries(object text, str instead):
    """(name, value) pairs from text in which roles and other metadata have no place."""
    cdef TextReader reader = entries_of(text)
    cdef list pairs = []
    try:
        while reader.next_entry():
            if reader.traits is not None:
                raise InvalidResource(f"a role or other metadata has no place here: {instead}")
            pairs.append((reader.name, reader.amount if reader.members is None else reader.members))
    except INPUT_FAULTS as error:
        raise reader.with_place(error) from None
    return pairs


cdef object read_value(str name, str text):
    """One value with no name before it, in the form that `value_of` returns."""
    cdef TextReader reader = reader_of(text)
    reader.name = name
    try:
        reader.read_value()
        reader.expect_end()
    except INPUT_FAULTS as error:
        raise located(error, f"position {reader.at} of {shown(text)}") from None
    return reader.amount if reader.members is None else reader.members


cdef int64_t read_amount(str name, str text) except -1:
    value = read_value(name, text)
    if type(value) is not int:
        raise ParseError(f"expected a number, found {shown(text)}")
    return value


cdef Ranges read_ranges(str text):
    value = read_value("", text) if text.lstrip().startswith("[") else None
    if value is None and text.strip():
        raise ParseError(f"position 0: expected ranges like [1-5, 80], found {shown(text)}")
    return NO_RANGES if value is None else value
