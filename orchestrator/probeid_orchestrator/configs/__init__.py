"""Reads the files in which MCP clients list their servers."""

from probeid_orchestrator.configs.places import find_configs
from probeid_orchestrator.configs.servers import ConfiguredServer, read_config
from probeid_orchestrator.configs.variables import Choices

__all__ = ["Choices", "ConfiguredServer", "find_configs", "read_config"]
