from .monitoring import (
    MONITORING_PATHS as MONITORING_PATHS,
    MonitoringEndpoints as MonitoringEndpoints,
    check_monitoring as check_monitoring,
    serve_monitoring as serve_monitoring,
)
