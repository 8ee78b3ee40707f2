/* Makes sure that a `with` block which ends in an error calls __exit__, even with no memory left.
 *
 * Cython packs the error's type, value and traceback with PyTuple_Pack. If there was no memory for
 * the traceback it is NULL, and that crashes. If there is none for the tuple, __exit__ is skipped,
 * which would leave a lock held and a change half made. */

#include <Python.h>
#include <stdarg.h>

static PyObject *resalg_spare_exit_arguments;

static int resalg_prepare_with_exit(void) {
    resalg_spare_exit_arguments = PyTuple_Pack(3, PyExc_MemoryError, Py_None, Py_None);
    return resalg_spare_exit_arguments ? 0 : -1;
}

static PyObject *resalg_tuple_pack(Py_ssize_t size, ...) {
    PyObject *tuple = PyTuple_New(size);
    va_list items;
    va_start(items, size);
    for (Py_ssize_t i = 0; i < size; i++) {
        PyObject *item = va_arg(items, PyObject *);
        if (tuple == NULL) {
            if (size == 3 && resalg_spare_exit_arguments && PyExceptionClass_Check(item)) {
                PyErr_Clear();
                tuple = Py_NewRef(resalg_spare_exit_arguments);
            }
            break;
        }
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(item ? item : Py_None));
    }
    va_end(items);
    return tuple;
}

#define PyTuple_Pack resalg_tuple_pack
