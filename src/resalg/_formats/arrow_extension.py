"""The pyarrow type that carries a pandas column of resources. Importing this registers it."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow

from resalg._arrays.rows import Rows
from resalg._arrays.values import Array
from resalg._formats import entries
from resalg._formats.arrow_in import EXTENSION_METADATA, EXTENSION_NAME


class ResourcesType(pyarrow.ExtensionType):  # type: ignore[misc]
    """Its metadata has the format's version, which is checked when a column is read."""

    def __init__(self, storage_type: Any, metadata: bytes) -> None:
        self._metadata = metadata
        super().__init__(storage_type, EXTENSION_NAME)

    def __arrow_ext_serialize__(self) -> bytes:
        return self._metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: Any, serialized: bytes) -> ResourcesType:
        return cls(storage_type, serialized)

    def __hash__(self) -> int:
        return hash(self._metadata)

    def to_pandas_dtype(self) -> Any:
        return pd.api.types.pandas_dtype("resources")


def column_of(rows: Rows, missing: Array | None = None) -> Any:
    storage = pyarrow.array(entries.as_arrow(rows, missing))
    own = ResourcesType(storage.type, EXTENSION_METADATA)
    return pyarrow.ExtensionArray.from_storage(own, storage)


pyarrow.register_extension_type(column_of(Rows(0)).type)
