import pytest

from resalg import InvalidResource, ParseError, Resources, parse


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("", "{}"),
        (" {} ", "{}"),
        (";; cpus : 4 ;\n\n mem:.5;x:5.;y:007;z:1E-3;", "cpus:4; mem:0.5; x:5; y:7; z:0.001"),
        ("cpus:0; ports:[]; d:{ }", "{}"),
        ("cpus(*):1; cpus( a/b ) : 2; cpus((unknown)):3", "cpus:1; cpus((unknown)):3; cpus(a/b):2"),
        ("cpus:250m", "cpus:0.25"),
        ("mem:1.5Gi; disk:2 TB", "disk:2097152; mem:1536"),
        ("mem:512KiB; disk:1.0001gb", "disk:1024.102; mem:0.5"),
        ("ports:[9-10,\n 1, 2-8]; d:{ b , é a }", "d:{b, é a}; ports:[1-10]"),
        ("disk[MOUNT:/m]:5<2>; disk[MOUNT:/m]:5; disk[MOUNT:/n]:5<0>", "disk[MOUNT:/m]:5<3>"),
        ("cpus(a){REV}:1", "cpus(reservations: [(STATIC,a)]){REV}:1"),
    ],
)
def test_reads_and_prints(text, printed):
    assert str(Resources(text)) == printed


@pytest.mark.parametrize(
    "text",
    [
        "disk(allocated: web)(reservations: [(STATIC,eng),(DYNAMIC,eng/web,ops,{id: 7})])"
        "[MOUNT:/mnt/a,vol1:data]<SHARED>:100<2>",
        "cpus(reservations: [(DYNAMIC,a,{k, l: 1})]):1",
        "cpus(reservations: [(DYNAMIC,a,,{})]):1",
        "disk[BLOCK(lvm,7,fast)]:1",
        "disk[v:data:ro]:1; disk[w:/host:data:rw]:1; disk[x]:1",
        "disk[]:1",
    ],
)
def test_log_notation_prints_as_it_was_read(text):
    assert str(Resources(text)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cpus", "'cpus' at position 4: expected ':'"),
        ("cpus=4", "position 4: expected ':'"),
        (":4", "position 0: expected a resource's name"),
        ("\ufeffcpus:4", "position 0: expected a resource's name"),
        ("é:1; mem:", "'mem' at position 9: expected a number"),
        ("cpus:4 mem:2", "position 7: expected ';'"),
        ("cpus:4, mem:2", "position 6: expected ';'"),
        ("cpus:0,5", "with a point"),
        ("mem:4G", "write Gi"),
        ("mem:4XB", "no unit of mem"),
        ("cpus:4Gi", "no unit of cpus"),
        ("gpus:1k", "takes no unit"),
        ("ports:[1 2]", "expected ',' or ']'"),
        ("ports:[1,]", "whole number"),
        ("d:{a,,b}", "empty item"),
        ("d:{a", "expected '}'"),
        ("disk[MOUNT]:1<2", "expected '>'"),
        ("disk[SSD,v]:1", "expected a disk"),
        ("cpus(reservations: [(FIXED,a)]):1", "expected a reservation"),
    ],
)
def test_malformed_text_says_where(text, message):
    with pytest.raises(ParseError, match=message):
        Resources(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cpus:-1", "negative"),
        ("cpus:NaN", "finite"),
        ("cpus:0.0004", "rounds to zero"),
        ("cpus:1e-999", "rounds to zero"),
        ("cpus:0.4m", "rounds to zero"),
        ("cpus:1e999", "largest"),
        ("cpus:" + "9" * 400, "largest"),
        ("mem:9000000000000Ti", "largest"),
        ("cpus:9e15; cpus:9e15", "largest"),
        ("ports:[5-1]", "inverted"),
        ("d:{a,a}", "repeats 'a'"),
        ("cpus(-a):1", "not a valid role"),
        ("cpus:1<2>", "copies"),
        ("disk[MOUNT]:1<9223372036854775808>", "too many copies"),
    ],
)
def test_invalid_text_is_a_parse_error_and_an_invalid_resource(text, message):
    with pytest.raises(InvalidResource, match=f"position.*{message}") as caught:
        Resources(text)
    assert isinstance(caught.value, ParseError)


def test_the_default_role_applies_where_none_is_named():
    assert str(parse("cpus:1; mem(*):2; x(b):3", default_role="a")) == "cpus(a):1; mem:2; x(b):3"
    entry = '{"name": "%s", "type": "SCALAR", "scalar": {"value": 1}%s}'
    listed = f""" [{entry % ("x", "")}, {entry % ("y", ', "role": "*"')}]"""
    assert str(parse(listed, default_role="a")) == "x(a):1; y:1"
    with pytest.raises(ParseError, match="invalid JSON.*column 3"):
        parse("[{")
