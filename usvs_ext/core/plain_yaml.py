"""YAML as data files need it: every value is text, and nothing is ambiguous or can blow up."""

from typing import Any

import yaml

from usvs_ext.core.errors import InputError


class PlainLoader(yaml.BaseLoader):
    """Leaves every value as text, so that `no` stays a name and `010` is not eight."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            line = node.start_mark.line + 1
            raise InputError(f"a key is given twice in the block at line {line}")
        return mapping

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few lines of them can stand for gigabytes
            raise InputError("aliases (*name) are not supported")
        return super().compose_node(parent, index)
