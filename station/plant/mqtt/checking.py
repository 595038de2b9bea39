"""MQTT's part of `station check`."""

import secrets

from station.config.station_file import StationContext


def check_mqtt(context: StationContext) -> str:
    """Only logs in, under an ID of its own, so that a running station and its subscribers notice nothing."""
    if not (config := context.config.mqtt):
        return ""
    from station.plant.mqtt.connection import BrokerConnection
    from station.plant.mqtt.state import topic_of

    with BrokerConnection(context.folder, config, f"{context.name}-{secrets.token_hex(4)}").opened() as connection:
        connection.leave()
    host, port = config.address
    security = "with TLS" if config.uses_tls else "without TLS"
    return f"broker {host} port {port} lets the station in, {security}; results go to {topic_of(context, 'results')}"
