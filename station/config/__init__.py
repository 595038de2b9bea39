"""The station file, section by section, and the reading and editing of YAML files."""
