"""Message classes as a user's own generated code gives them: `mesos.v1`, in the default pool."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import resalg.messages

_file = descriptor_pb2.FileDescriptorProto()
resalg.messages.Resource.DESCRIPTOR.file.CopyToProto(_file)
_file.name, _file.package = "mesos/v1/mesos.proto", "mesos.v1"


def _rename_and_extend(message):
    """Every message gets a field that resalg has never heard of, as in a later Mesos."""
    for field in message.field:
        if field.type_name:
            field.type_name = field.type_name.replace(".resalg.v1", ".mesos.v1")
    message.field.add(name="novel", number=99, type=9, label=1)
    for nested in message.nested_type:
        _rename_and_extend(nested)


for _message in _file.message_type:
    _rename_and_extend(_message)
_task = _file.message_type.add(name="Task")  # with nothing else, and under a tag of two bytes
_task.field.add(name="resources", number=40, type=11, label=3, type_name=".mesos.v1.Resource")
descriptor_pool.Default().Add(_file)


def _class(name):
    descriptor = descriptor_pool.Default().FindMessageTypeByName(f"mesos.v1.{name}")
    return message_factory.GetMessageClass(descriptor)


Resource, Offer, Operation, Task = map(_class, ["Resource", "Offer", "Offer.Operation", "Task"])
