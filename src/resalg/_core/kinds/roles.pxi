# Text as the core holds it, and the rules for roles.


cdef str exact_text(object value, str what):
    """An exact str that has a UTF-8 form. A subclass could run its own code inside a kernel."""
    cdef Py_ssize_t size
    if type(value) is not str:
        if not isinstance(value, str):
            raise wrong_type(what, "a str", value)
        value = PyUnicode_FromObject(value)
    if not PyUnicode_IS_ASCII(value):
        try:
            PyUnicode_AsUTF8AndSize(value, &size)
        except UnicodeEncodeError:
            raise InvalidResource(f"{what} is not valid Unicode: {shown(value)}") from None
    return <str>value


cdef inline str optional_text(object value, str what):
    return None if value is None else exact_text(value, what)


cdef inline const char* utf8_of(str text, Py_ssize_t* size) noexcept:
    if not PyUnicode_IS_ASCII(text):
        return known_utf8(text, size)
    size[0] = len(text)
    return <const char*>PyUnicode_DATA(text)


cdef inline bint is_star(str role) noexcept:
    return len(role) == 1 and PyUnicode_READ(PyUnicode_KIND(role), PyUnicode_DATA(role), 0) == "*"


cdef const char* role_fault(const char* text, Py_ssize_t size) noexcept:
    cdef Py_ssize_t start = 0, i
    for i in range(size + 1):
        if i < size and text[i] != c"/":
            if text[i] == c" " or c"\t" <= text[i] <= c"\r" or text[i] == 0x7F:
                return "it holds white space or DEL"
            continue
        if i == start:
            return "it has an empty part"
        if text[start] == c"-":
            return "a part starts with '-'"
        if text[start] == c"." and i - start <= 2 and text[i - 1] == c".":
            return "a part is '.' or '..'"
        if text[start] == c"*" and i - start == 1 and size > 1:
            return "a part is '*'"
        start = i + 1
    return NULL


cdef str checked_role(object role):
    cdef bint is_plain = type(role) is str and PyUnicode_IS_ASCII(role)
    cdef str text = <str>role if is_plain else exact_text(role, "a role")
    cdef Py_ssize_t size
    cdef const char* utf8 = utf8_of(text, &size)
    cdef const char* fault = role_fault(utf8, size)
    if fault != NULL:
        raise InvalidResource(f"{shown(text)} is not a valid role: {fault.decode('ascii')}")
    return text


cdef bint within(str role, str ancestor) noexcept:
    """Whether `role` is `ancestor` or descends from it: a/b does from a, but ab doesn't."""
    cdef Py_ssize_t size, ancestor_size
    cdef const char* text = utf8_of(role, &size)
    cdef const char* start = utf8_of(ancestor, &ancestor_size)
    if size < ancestor_size or size > ancestor_size and text[ancestor_size] != c"/":
        return False
    while ancestor_size and text[ancestor_size - 1] == start[ancestor_size - 1]:
        ancestor_size -= 1  # roles are short, and mostly differ at the end
    return ancestor_size == 0
